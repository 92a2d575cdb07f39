package exporter

import "github.com/invctl/invctl/spec"

// Redactor takes out of live values what an export would not write: secrets and guest data.
type Redactor struct{ privacy *privacy }

// NewRedactor also hides what the documents declare as secrets.
func NewRedactor(docs []*spec.Document) Redactor { return Redactor{newPrivacy(docs, false)} }

// Public returns the fields of an object that may be written to a file.
func (r Redactor) Public(kind *spec.Kind, record spec.Values) spec.Values {
	shown, _ := r.privacy.redact(kind, record)
	for i := range kind.Fields {
		if !isExportable(&kind.Fields[i]) {
			delete(shown, kind.Fields[i].Name)
		}
	}
	return shown
}

// Declarable returns what a document may say of a field's live value, or nil. Its references stay resolved.
func Declarable(field *spec.Field, value any) any {
	if !isExportable(field) {
		return nil
	}
	if parts, ok := value.([]any); ok && field.Type == spec.Parts {
		kept, _ := partsValue(field, parts)
		return kept
	}
	value, _ = declarable(field, value)
	return value
}

// DeclarableElement is Declarable for one part, item or value of a map.
func DeclarableElement(field *spec.Field, value any) any {
	if !isExportable(field) {
		return nil
	}
	value, _ = declarableOne(field, value)
	return value
}
