package spec

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/expand"
	"github.com/invctl/invctl/spec/internal/expr"
)

// ReadSecrets fills in every Secret of the documents and sites, and reports all that are missing as Load reports.
// A field that applies only at creation is needed only by a plan that writes it, so its secrets are left as Missing instead.
// A Password, a site's option or a value under with loses one trailing newline of its file; other text is exact.
func (f *Files) ReadSecrets(getenv func(string) string) error {
	r := secretReader{errorList: newErrorList(), getenv: getenv, contents: map[string]string{}, evaluator: newEvaluator()}
	for _, site := range f.Sites {
		for _, name := range slices.Sorted(maps.Keys(site.Options)) {
			site.Options[name] = r.fill(site.Options[name], nil, func(err error) {
				r.noteFile(site.Position.File)
				r.addf(site.Position, "spec.sites.%s.%s: %v", site.Name, name, err)
			})
		}
	}
	for _, doc := range f.Documents {
		r.round++
		for i := range doc.Kind.Fields {
			field := &doc.Kind.Fields[i]
			fail := func(section, place string) func(error) {
				return func(err error) {
					r.noteFile(doc.Position.File)
					r.addf(doc.At(place+field.Name), "%s.%s: %v%s", section, field.Name, err, inBrackets(doc.Via))
				}
			}
			if value := doc.Spec[field.Name]; value != nil && (field.Has(CreateOnly) || doc.Ownership[field.Name] == Initial) {
				doc.Spec[field.Name] = r.fill(value, field, func(error) {})
			} else if value != nil {
				doc.Spec[field.Name] = r.fill(value, field, fail("spec", ""))
			}
			if items := doc.Absent[field.Name]; items != nil {
				r.fill(items, field, fail("absent", "absent."))
			}
		}
	}
	f.Warnings = append(f.Warnings, r.warnings...)
	return r.err()
}

type secretReader struct {
	*errorList
	getenv    func(string) string
	contents  map[string]string // by path
	evaluator *expr.Evaluator
}

// fill returns the value with its secrets read; collections are filled in place. A site's options have no field.
func (r *secretReader) fill(value any, field *Field, fail func(error)) any {
	switch v := value.(type) {
	case Secret:
		secret, err := r.secret(v, field == nil || field.Type == Password || field.Of == Password)
		if secret.missing = err; err != nil {
			fail(err)
		}
		return secret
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

// standIn is each address of a template until it is known, so that a plan can check the rest of the text.
const standIn = "203.0.113.0"

// secret returns a Secret with its text. oneLine drops the line end that an editor adds to a password.
func (r *secretReader) secret(s Secret, oneLine bool) (Secret, error) {
	var text string
	var err error
	if s.Template != nil {
		text, err = r.render(s)
	} else {
		text, err = r.read(s)
	}
	if err != nil {
		return s, err
	}
	if s.Env == "" && oneLine {
		if line, ok := strings.CutSuffix(text, "\n"); ok {
			text = strings.TrimSuffix(line, "\r")
		}
		if text == "" {
			_, path := s.source()
			err = fmt.Errorf("the secret's file %s is empty", path)
		}
	} else if s.File != "" && expand.HasPath(text) {
		r.warn(Position{File: s.File}, "${var.…} stays as text in a {file: …}; to have it filled in, write {template: …}")
	}
	return s.WithText(text), err
}

func (r *secretReader) render(s Secret) (string, error) {
	for i, hole := range s.Template.holes {
		if hole.addressOf == "" {
			var err error
			if s.Template.holes[i].secret, err = r.secret(hole.secret, hole.secret.Template == nil && hole.secret.Encoding == ""); err != nil {
				return "", err
			}
		}
	}
	s.Encoding = ""
	rendered, err := s.rendered(r.evaluator, func(string) string { return standIn })
	if _, located := errors.AsType[*Error](err); located && len(s.Addresses()) > 0 {
		return "", nil // it may do with the true ones
	}
	return rendered.Reveal(), err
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
	data, err := readLimited(secret.File, maxInputBytes)
	if err != nil {
		return "", fmt.Errorf("cannot read the secret: %w", err)
	}
	r.contents[secret.File] = string(data)
	return r.contents[secret.File], nil
}

func readLimited(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		err = fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	}
	return data, errors.Join(err, file.Close())
}
