package exporter

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// shortestSought keeps a very short secret from hiding every value that happens to contain it.
const shortestSought = 4

// privacy decides which live values are neither listed nor exported.
//
// A secret spreads: a template's context key reaches each VM made from it. So a key that any document declares as
// a secret is hidden on every object, and so is any value of a map that contains a secret's text.
type privacy struct {
	showGuestData bool
	secretFields  map[*spec.Field]bool
	secretKeys    map[string]bool
	secretTexts   []string
}

// hidden is one value that was taken out.
type hidden struct {
	top, path string
	why       reason
	// counts says that a plan sees the value, so that an exclusive map without it would remove it.
	counts bool
}

func newPrivacy(docs []*spec.Document, showGuestData bool) *privacy {
	p := &privacy{showGuestData: showGuestData, secretFields: map[*spec.Field]bool{}, secretKeys: map[string]bool{}}
	for _, doc := range docs {
		for i := range doc.Kind.Fields {
			p.collect(&doc.Kind.Fields[i], "", doc.Spec[doc.Kind.Fields[i].Name])
		}
	}
	slices.Sort(p.secretTexts)
	p.secretTexts = slices.Compact(p.secretTexts)
	return p
}

func (p *privacy) collect(field *spec.Field, key string, value any) {
	switch v := value.(type) {
	case spec.Secret:
		if key != "" {
			p.secretKeys[plainKey(key)] = true
		} else {
			p.secretFields[field] = true
		}
		if text := strings.TrimSpace(v.Reveal()); len(text) >= shortestSought {
			p.secretTexts = append(p.secretTexts, text, base64.StdEncoding.EncodeToString([]byte(v.Reveal())))
		}
	case []any:
		for _, item := range v {
			p.collect(field, "", item)
		}
	case spec.Values:
		for name, item := range v {
			if field.Type == spec.Map {
				p.collect(field, name, item)
			} else {
				p.collect(field.Field(name), "", item)
			}
		}
	}
}

// plainKey is the same for TOKEN in one map and context/token in another.
func plainKey(key string) string { return strings.ToLower(key[strings.LastIndex(key, "/")+1:]) }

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
	if p.secretFields[field] && !values.Empty(value) {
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
	text, _ := value.(string)
	switch {
	case values.Empty(value), field.PlatformKey != nil && field.PlatformKey(key): // not shown anyway
		return ""
	case values.IsSecretKey(field, key), p.secretKeys[plainKey(key)],
		slices.ContainsFunc(p.secretTexts, func(secret string) bool { return strings.Contains(text, secret) }):
		return secrets
	case values.IsGuestKey(field, key) && !p.showGuestData:
		return guestData
	}
	return ""
}
