package values

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// shortestSought keeps a very short secret from hiding every value that happens to contain it.
const shortestSought = 4

// Secrets recognises, in live values, what documents declare as secrets.
//
// A secret spreads: a template's context key reaches each VM made from it. So a key that any document declares as
// a secret is one on every object, and so is any value of a map that contains a secret's text.
type Secrets struct {
	fields map[*spec.Field]bool
	keys   map[string]bool
	texts  []string
}

// SecretsOf collects the documents' secrets, with the text of those that have been read.
func SecretsOf(docs []*spec.Document) *Secrets {
	s := &Secrets{fields: map[*spec.Field]bool{}, keys: map[string]bool{}}
	for _, doc := range docs {
		for i := range doc.Kind.Fields {
			s.collect(&doc.Kind.Fields[i], "", doc.Spec[doc.Kind.Fields[i].Name])
		}
	}
	slices.Sort(s.texts)
	s.texts = slices.Compact(s.texts)
	return s
}

func (s *Secrets) collect(field *spec.Field, key string, value any) {
	switch v := value.(type) {
	case spec.Secret:
		if key != "" {
			s.keys[plainKey(key)] = true
		} else {
			s.fields[field] = true
		}
		for _, text := range v.Ingredients() {
			if trimmed := strings.TrimSpace(text); len(trimmed) >= shortestSought {
				s.texts = append(s.texts, trimmed, base64.StdEncoding.EncodeToString([]byte(text)))
			}
		}
		if v.Encoding != "" && v.Template == nil && len(v.Reveal()) >= shortestSought {
			s.texts = append(s.texts, v.Reveal())
		}
	case []any:
		for _, item := range v {
			s.collect(field, "", item)
		}
	case spec.Values:
		for name, item := range v {
			if inner := field.Field(name); inner != nil {
				s.collect(inner, "", item)
			} else {
				s.collect(field, name, item)
			}
		}
	}
}

// plainKey is the same for TOKEN in one map and context/token in another.
func plainKey(key string) string { return strings.ToLower(key[strings.LastIndex(key, "/")+1:]) }

// InField reports whether any document gives a secret as the whole value of a field.
func (s *Secrets) InField(field *spec.Field) bool { return s.fields[field] }

// InEntry reports whether an entry of a live map may hold a secret.
func (s *Secrets) InEntry(key string, value any) bool {
	text, _ := value.(string)
	return text != "" && (s.keys[plainKey(key)] || slices.ContainsFunc(s.texts, func(secret string) bool { return strings.Contains(text, secret) }))
}

// Outlines returns the outline of each file and template in a field's value, in a stable order. Passwords are left out.
func Outlines(field *spec.Field, value any) (outlines []string) {
	switch v := value.(type) {
	case spec.Secret:
		if outline, ok := v.Outline(); ok && field.Type != spec.Password && field.Of != spec.Password {
			return []string{outline}
		}
	case []any:
		for _, item := range v {
			outlines = append(outlines, Outlines(field, item)...)
		}
		slices.Sort(outlines)
	case spec.Values:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if inner := field.Field(name); inner != nil {
				outlines = append(outlines, Outlines(inner, v[name])...)
			} else if !IsSecretKey(field, name) {
				outlines = append(outlines, Outlines(field, v[name])...)
			}
		}
	}
	return outlines
}
