package spec

import (
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/invctl/invctl/spec/internal/expr"
)

// Secret is text kept outside the files: in a variable, in a file, or as a template. Formatting it shows only where it comes from.
type Secret struct {
	Env      string
	File     string
	Template *Template
	Encoding Encoding
	// Version is changed by the user to have a secret written again where the platform cannot show it.
	Version string
	text    *secretText // a pointer, so that not even reflection on an enclosing value prints it
	missing error
}

type secretText struct{ plain, encoded *string }

// Missing returns why Files.ReadSecrets could not read a secret that only some plans need, or nil.
func (s Secret) Missing() error { return s.missing }

// Encoding is what is done to a Secret's text before it is sent.
type Encoding string

// The encodings.
const (
	Base64     Encoding = "base64"
	GzipBase64 Encoding = "gzip+base64"
)

// WithText returns the secret with its text, not yet encoded, filled in.
func (s Secret) WithText(text string) Secret {
	encoded := text
	switch s.Encoding {
	case Base64:
		encoded = base64.StdEncoding.EncodeToString([]byte(text))
	case GzipBase64:
		encoded = base64.StdEncoding.EncodeToString(expr.Gzip([]byte(text)))
	}
	s.text = &secretText{&text, &encoded}
	return s
}

// Reveal returns the text as it is sent, which is empty until Files.ReadSecrets has run.
// Until WithAddresses has, a template has a stand-in for each address.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text.encoded
}

// Ingredients returns what was read from variables and files to make the text. A template's own text is not among it.
func (s Secret) Ingredients() (texts []string) {
	if s.Template == nil && s.text != nil {
		return []string{*s.text.plain}
	}
	for _, hole := range s.Template.allHoles() {
		texts = append(texts, hole.secret.Ingredients()...)
	}
	return texts
}

// Outline returns text that changes when a file or a template is edited, and whether there is any.
// A template's has none of the secrets under its with, and names its addresses by their references.
func (s Secret) Outline() (text string, ok bool) {
	switch {
	case s.Template != nil:
		return string(s.Encoding) + ":" + *s.Template.outline, true
	case s.File != "" && s.text != nil:
		return string(s.Encoding) + ":" + *s.text.plain, true
	}
	return "", false
}

// Addresses lists the objects, as addressOf names them, whose addresses a template needs.
func (s Secret) Addresses() (objects []string) {
	for _, hole := range s.Template.allHoles() {
		if hole.addressOf != "" {
			objects = append(objects, hole.addressOf)
		}
		objects = append(objects, hole.secret.Addresses()...)
	}
	return objects
}

// WithAddresses returns the secret with its true text, given the address of each of its Addresses.
func (s Secret) WithAddresses(addresses map[string]string) (Secret, error) {
	if len(s.Addresses()) == 0 {
		return s, nil
	}
	return s.rendered(newEvaluator(), func(object string) string { return addresses[object] })
}

// source returns which of env, file and template it is, and the name or the path.
func (s Secret) source() (key, value string) {
	switch {
	case s.Env != "":
		return "env", s.Env
	case s.Template != nil:
		return "template", s.Template.Path
	}
	return "file", s.File
}

func (s Secret) String() string {
	key, value := s.source()
	if s.Encoding != "" {
		value += ", encode: " + string(s.Encoding)
	}
	if s.Version != "" {
		value += ", version: " + s.Version
	}
	return fmt.Sprintf("{%s: %s}", key, value)
}

// Addresses lists the objects, as addressOf names them, whose addresses the templates in one of its fields need.
func (d *Document) Addresses(field string) []string {
	objects := addressesIn(d.Spec[field])
	slices.Sort(objects)
	return slices.Compact(objects)
}

func addressesIn(value any) (objects []string) {
	switch v := value.(type) {
	case Secret:
		return v.Addresses()
	case []any:
		for _, item := range v {
			objects = append(objects, addressesIn(item)...)
		}
	case Values:
		for _, item := range v {
			objects = append(objects, addressesIn(item)...)
		}
	}
	return objects
}
