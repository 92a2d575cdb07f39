package exporter

import (
	"maps"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// privacy decides which live values are neither listed nor exported.
type privacy struct {
	showGuestData bool
	declared      *values.Secrets
}

// hidden is one value that was taken out.
type hidden struct {
	top, path string
	why       reason
	// counts says that a plan sees the value, so that an exclusive map without it would remove it.
	counts bool
}

func newPrivacy(docs []*spec.Document, showGuestData bool) *privacy {
	return &privacy{showGuestData, values.SecretsOf(docs)}
}

// redact returns an object's values without the private ones, and lists those.
func (p *privacy) redact(kind *spec.Kind, record spec.Values) (spec.Values, []hidden) {
	var all []hidden
	shown := maps.Clone(record)
	for i := range kind.Fields {
		if top := &kind.Fields[i]; isExportable(top) && record[top.Name] != nil {
			shown[top.Name] = p.redactValue(top, top.Name, record[top.Name], func(h hidden) {
				h.top = top.Name
				all = append(all, h)
			})
		}
	}
	return shown, all
}

func (p *privacy) redactValue(field *spec.Field, path string, value any, note func(hidden)) any {
	if p.declared.InField(field) && !values.Empty(value) {
		note(hidden{path: path, why: secrets, counts: true})
		return nil
	}
	switch v := value.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = p.redactValue(field, path, item, note)
		}
		return list
	case spec.Values:
		record := make(spec.Values, len(v))
		for name, item := range v {
			if inner := field.Field(name); inner != nil {
				record[name] = p.redactValue(inner, path+"."+name, item, note)
			} else if why := p.judgeKey(field, name, item); why == "" {
				record[name] = item
			} else {
				note(hidden{path: path + "[" + name + "]", why: why, counts: !values.IsInvisibleKey(field, name)})
			}
		}
		return record
	}
	return value
}

func (p *privacy) judgeKey(field *spec.Field, key string, value any) reason {
	switch {
	case values.Empty(value), field.PlatformKey != nil && field.PlatformKey(key): // not shown anyway
		return ""
	case values.IsSecretKey(field, key), p.declared.InEntry(key, value):
		return secrets
	case values.IsGuestKey(field, key) && !p.showGuestData:
		return guestData
	}
	return ""
}
