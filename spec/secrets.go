package spec

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

// ReadSecrets fills in every Secret of the documents and sites, and reports all that are missing as Load reports.
// A Password or a site's option loses one trailing newline of its file; other text is exact.
func (f *Files) ReadSecrets(getenv func(string) string) error {
	r := secretReader{errorList: newErrorList(), getenv: getenv, contents: map[string]string{}}
	for _, site := range f.Sites {
		for _, name := range slices.Sorted(maps.Keys(site.Options)) {
			site.Options[name] = r.fill(site.Options[name], nil, func(err error) {
				r.noteFile(site.Position.File)
				r.addf(site.Position, "spec.sites.%s.%s: %v", site.Name, name, err)
			})
		}
	}
	for _, doc := range f.Documents {
		for i := range doc.Kind.Fields {
			field := &doc.Kind.Fields[i]
			fail := func(section, place string) func(error) {
				return func(err error) {
					r.noteFile(doc.Position.File)
					r.addf(doc.At(place+field.Name), "%s.%s: %v", section, field.Name, err)
				}
			}
			if value := doc.Spec[field.Name]; value != nil {
				doc.Spec[field.Name] = r.fill(value, field, fail("spec", ""))
			}
			if items := doc.Absent[field.Name]; items != nil {
				r.fill(items, field, fail("absent", "absent."))
			}
		}
	}
	return r.err()
}

type secretReader struct {
	*errorList
	getenv   func(string) string
	contents map[string]string // by path
}

// fill returns the value with its secrets read; collections are filled in place. A site's options have no field.
func (r *secretReader) fill(value any, field *Field, fail func(error)) any {
	switch v := value.(type) {
	case Secret:
		text, err := r.read(v)
		if err != nil {
			fail(err)
			return v
		}
		if v.Env == "" && (field == nil || field.Type == Password || field.Of == Password) {
			if line, ok := strings.CutSuffix(text, "\n"); ok {
				text = strings.TrimSuffix(line, "\r")
			}
			if text == "" {
				fail(fmt.Errorf("the secret's file %s is empty", v.File))
			}
		}
		return v.WithText(text)
	case []any:
		for i, item := range v {
			v[i] = r.fill(item, field, fail)
		}
	case Values:
		inner := field
		if field != nil && field.Type == Map {
			element := field.Element()
			inner = &element
		}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if field != nil && field.Type != Map {
				inner = field.Field(name)
			}
			v[name] = r.fill(v[name], inner, fail)
		}
	}
	return value
}

func (r *secretReader) read(secret Secret) (string, error) {
	if secret.Env != "" {
		if text := r.getenv(secret.Env); text != "" {
			return text, nil
		}
		return "", fmt.Errorf("the environment variable %s is not set, or is empty", secret.Env)
	}
	if text, ok := r.contents[secret.File]; ok {
		return text, nil
	}
	data, err := readLimited(secret.File)
	if err != nil {
		return "", fmt.Errorf("cannot read the secret: %w", err)
	}
	r.contents[secret.File] = string(data)
	return r.contents[secret.File], nil
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxInputBytes+1))
	if len(data) > maxInputBytes {
		err = fmt.Errorf("%s is larger than the limit of %d MiB", path, maxInputBytes>>20)
	}
	return data, errors.Join(err, file.Close())
}
