package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/expr"
	"github.com/invctl/invctl/spec/internal/tree"
)

const addressOfKey = "addressOf"

var (
	secretSources = []string{"env", "file", "template"}
	encodings     = []string{string(Base64), string(GzipBase64)}
)

// sourceOf returns which of env, file and template a node has, if its only other keys are those that go with that.
func sourceOf(n *tree.Node) (source string) {
	for key := range n.Entries() {
		switch {
		case slices.Contains(secretSources, key.Text) && source == "":
			source = key.Text
		case key.Text != "encode" && key.Text != versionKey.Name && (key.Text != "with" || n.Get("template") == nil):
			return ""
		}
	}
	return source
}

// secretSource decodes {env: NAME}, {file: PATH} or {template: PATH, with: VALUES}, each perhaps with encode and version.
// Its error quotes nothing, since the value may be the secret itself.
func (d *decoder) secretSource(n *tree.Node) any {
	source := sourceOf(n)
	var secret Secret
	switch value := n.Get(source); {
	case source == "" && n.Get("template") != nil:
		d.fail(n, "beside template there may be only with, encode and version; the template's values go under with")
		return nil
	case source == "", value.Text == "" && value.Kind != tree.Invalid, source == "env" && strings.ContainsAny(value.Text, "$= "):
		d.fail(n, "a secret stays out of the files: write {env: NAME}, with the bare name of an environment variable, {file: PATH} or {template: PATH}")
		return nil
	case value.Kind == tree.Invalid:
		d.fail(value, "is not known")
		return nil
	case source == "env":
		secret.Env = value.Text
	case source == "file":
		secret.File = d.absolute(value)
	default:
		if secret.Template = d.template(value, n.Get("with")); secret.Template == nil {
			return nil
		}
	}
	if encode := n.Get("encode"); encode != nil && encode.Kind != tree.Null {
		d.inField("encode", func() { secret.Encoding = Encoding(as[string](d.scalar(encode, &Field{Enum: encodings}))) })
	}
	if version := n.Get(versionKey.Name); version != nil && version.Kind != tree.Null {
		d.inField(versionKey.Name, func() { secret.Version = as[string](d.scalar(version, &Field{})) })
	}
	return secret
}

// template reads and renders a template, as far as that can be done without its secrets and addresses. It returns nil after an error.
func (d *decoder) template(file, with *tree.Node) *Template {
	t, before := &Template{Path: d.absolute(file), with: tree.NewMap(file.Position)}, d.count
	d.inField("with", func() {
		if d.optionalMap(with) {
			for key := range with.Entries() {
				d.scope.IsName(key)
			}
			t.with = replaceNodes(with, func(n *tree.Node) *tree.Node { return d.hole(t, n) })
		}
	})
	source, err := d.templates.read(t.Path)
	if err != nil {
		d.fail(file, "cannot read the template %s: %v", t.Path, err)
		return nil
	}
	t.source = &source
	program, err := d.scope.Evaluator.Compile(source)
	outline := ""
	if err == nil && (with == nil || with.Kind == tree.Null || with.Kind == tree.Map) {
		outline, err = d.scope.Evaluator.Render(program, templateNames{t.with, d.scope})
	}
	if err == nil {
		err = d.scope.Budget.Spend(0, 2*int64(len(outline))) // it is kept, and so is the finished text
	}
	if located, ok := errors.AsType[*expr.Error](err); ok {
		d.add(errorPlace{at: t.at(located), origin: Position(file.Position)}, fmt.Sprintf("%v (the template is used at %s)", err, Position(file.Position)))
	} else if err != nil {
		d.stop(Position(file.Position), "%v", err)
	}
	if d.count > before {
		return nil
	}
	t.outline = &outline
	for name, value := range d.scope.Pick(program.Uses()).Entries() {
		if t.with.Get(name.Text) == nil {
			t.with = t.with.With(name.Text, value)
		}
	}
	return t
}

// hole returns the node that stands for a secret or an address under with, or nil for any other value.
// The node's Text goes into the template's outline.
func (d *decoder) hole(t *Template, n *tree.Node) *tree.Node {
	h := hole{node: tree.NewEmpty(n.Position, tree.Invalid)}
	switch object := n.Get(addressOfKey); {
	case object != nil && (len(n.Items) > 2 || object.Text == ""):
		d.fail(cmp.Or(invalid(object), n), "write {addressOf: Kind/key}, with no other key")
	case object != nil:
		h.addressOf, h.node.Text = object.Text, addressOfKey+" "+path.Base(object.Text) // its kind has several spellings
	case sourceOf(n) != "":
		h.secret, _ = d.secretSource(n).(Secret)
		if h.node.Text = "secret"; h.secret.Template != nil {
			h.node.Text, _ = h.secret.Outline()
		}
		h.node.Text += h.secret.Version
	default:
		d.warnOfNearSecret(n)
		return nil
	}
	h.node.Weight += int64(len(h.node.Text))
	t.holes = append(t.holes, h)
	return h.node
}

// warnOfNearSecret tells of a map under with that is one typing error away from a secret or an address.
func (d *decoder) warnOfNearSecret(n *tree.Node) {
	known := []string{addressOfKey}
	if slices.ContainsFunc(secretSources, func(source string) bool { return n.Get(source) != nil }) {
		known = []string{"encode", "with"}
	}
	for key := range n.Entries() {
		if hint := didYouMean(key.Text, known); hint != "" && len(n.Items) <= 6 && !slices.Contains(known, key.Text) && key.Text != "address" && key.Text != "addresses" {
			d.warn(Position(key.Position), "this map goes to the template as it is"+hint)
		}
	}
}

func invalid(n *tree.Node) *tree.Node {
	if n.Kind == tree.Invalid {
		return n
	}
	return nil
}

// checkAddresses keeps addressOf to fields that are never compared, since an address may change, or be gone for a while.
func (d *decoder) checkAddresses(doc *Document) {
	for i := 0; len(d.templates.texts) > 0 && i < len(doc.Kind.Fields); i++ {
		field := &doc.Kind.Fields[i]
		if !field.Has(CreateOnly) && doc.Ownership[field.Name] != Initial && len(doc.Addresses(field.Name)) > 0 {
			d.addf(doc.At(field.Name), "spec.%s: addressOf is only for fields that apply at creation; to make this such a field, add ownership: {%[1]s: initial}", field.Name)
		}
	}
}

// templateFiles reads each template once.
type templateFiles struct {
	texts map[string]string // by path
	fixed bool              // there are no others
}

func (f *templateFiles) read(name string) (string, error) {
	if text, known := f.texts[name]; known {
		return text, nil
	}
	if f.fixed {
		return "", fs.ErrNotExist
	}
	data, err := readLimited(name, expr.MaxText)
	if err == nil {
		data, err = tree.Clean(data)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", err
	}
	if f.texts == nil {
		f.texts = map[string]string{}
	}
	f.texts[name] = string(data)
	return f.texts[name], nil
}
