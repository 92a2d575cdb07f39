package xenorchestra

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// findings are the refusals or the warnings about one object.
type findings []spec.FieldError

func (f *findings) add(field, format string, args ...any) {
	*f = append(*f, spec.FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
}

func (f *findings) addError(field string, err error) {
	if err != nil {
		f.add(field, "%v", err)
	}
}

// checkNameInAnyCase is for users and groups, whose names the server compares without regard to case.
func checkNameInAnyCase(p spec.Proposal) []spec.FieldError {
	if !p.Changes(spec.NameField) {
		return nil
	}
	var found findings
	strays := p.Strays()
	for _, id := range slices.Sorted(maps.Keys(strays)) {
		if name := strays[id].Text(spec.NameField); strings.EqualFold(name, p.Want.Text(spec.NameField)) {
			found.add(spec.NameField, "%q (id %s) has that name already, since case does not count: write it so to use that one, or choose another", name, id)
		}
	}
	return found
}

// textOf returns a text that may have been given as a secret.
func textOf(value any) string {
	if secret, ok := value.(spec.Secret); ok {
		return secret.Reveal()
	}
	text, _ := value.(string)
	return text
}
