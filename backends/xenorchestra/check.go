package xenorchestra

import (
	"fmt"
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

// nameInAnyCase is for users and groups, whose names the server compares without regard to case.
// Its own check misses creates that arrive together.
func nameInAnyCase(noun string) []spec.Claim {
	return []spec.Claim{{Name: "case-insensitive " + noun + " name", Field: spec.NameField, Held: func(object spec.Values, _ func(spec.Ref) spec.Values) []any {
		return []any{strings.ToLower(object.Text(spec.NameField))}
	}}}
}

// textOf returns a text that may have been given as a secret.
func textOf(value any) string {
	if secret, ok := value.(spec.Secret); ok {
		return secret.Reveal()
	}
	text, _ := value.(string)
	return text
}
