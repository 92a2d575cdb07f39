package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/invctl/invctl/spec/internal/expand"
	"github.com/invctl/invctl/spec/internal/tree"
)

// decoder turns nodes into values, by the fields of a schema. From
//
//	spec: {cpus: "2", disks: [{slot: 0, size: 4GB}]}
//
// it makes int64(2) for cpus, and reports the size as `spec.disks[0].size: "4GB" is ambiguous…`.
// It goes on after an error, so that one run shows them all.
type decoder struct {
	*errorList
	scope     expand.Scope
	dir       string            // of the document's file
	dirs      map[string]string // of each file
	templates templateFiles
	path      []step
	secret    bool    // the value that is being decoded must not be quoted
	spreads   spreads // of the document that is being decoded
}

// step is a field or key or, with an index from 1, an item of a list.
type step struct {
	name  string
	index int
}

func (d *decoder) inField(name string, decode func()) { d.at(step{name: name}, decode) }

func (d *decoder) at(s step, decode func()) {
	d.path = append(d.path, s)
	decode()
	d.path = d.path[:len(d.path)-1]
}

// fail reports an error in a node. An Invalid node has had its error, so this one is only counted.
func (d *decoder) fail(n *tree.Node, format string, args ...any) {
	if n.Kind == tree.Invalid || d.stopped {
		d.count++
		return
	}
	var path strings.Builder
	for _, s := range d.path {
		if s.index > 0 {
			fmt.Fprintf(&path, "[%d]", s.index-1)
		} else {
			fmt.Fprintf(&path, ".%.80s", s.name)
		}
	}
	place, message := errorPlace{at: Position(n.Position)}, fmt.Sprintf(format, args...)
	if path.Len() > 0 {
		message = path.String()[1:] + ": " + message
	}
	if n.Origin != nil {
		place.origin = Position(*n.Origin)
		message += fmt.Sprintf(" (the value is from %s)", place.origin)
	}
	d.add(place, message)
}

// describe names a value in a message.
func (d *decoder) describe(n *tree.Node) string {
	switch {
	case n.Kind != tree.Scalar:
		return n.Kind.String()
	case d.secret || mayHoldPassword(n.Text):
		return "the value given"
	default:
		return fmt.Sprintf("%.80q", n.Text)
	}
}

// mayHoldPassword tells text like the user:password@host of a URL, which no message may quote, whatever field it is in.
func mayHoldPassword(text string) bool {
	_, afterColon, _ := strings.Cut(text, ":")
	return strings.Contains(afterColon, "@")
}

// splitURL is the message for a key with an @ where none is expected: {url: ops:pass,word@host} has the key word@host.
const splitURL = "this looks like the end of a URL, which a comma has cut in two; put the URL in quotes"

// expect reports a node of another shape. It does not quote the value, which may be a misplaced secret.
func (d *decoder) expect(n *tree.Node, kind tree.Kind, what string) bool {
	if n.Kind != kind {
		d.fail(n, "expected %s, not %s", what, n.Kind)
	}
	return n.Kind == kind
}

// optionalMap reports whether there is a map to read. It may be omitted or left empty.
func (d *decoder) optionalMap(n *tree.Node) bool {
	return n != nil && n.Kind != tree.Null && d.expect(n, tree.Map, "a map")
}

// allowKeys reports the keys of a map that are not known.
func (d *decoder) allowKeys(n *tree.Node, known ...string) {
	for key := range n.Entries() {
		if !slices.Contains(known, key.Text) {
			d.unknownField(key, known)
		}
	}
}

// sections are the fields of a document that are easily indented too far.
var sections = []string{"forEach", "when", "let", "spec", "ownership", "absent", "waitFor", "after"}

func (d *decoder) unknownField(key *tree.Node, known []string) {
	switch name, _, joined := strings.Cut(key.Text, ":"); {
	case d.stopped:
	case strings.ContainsRune(key.Text, '\u00a0'):
		d.fail(key, tree.NoBreakSpace)
	case joined: // what follows the colon was meant as the value, and may be a secret
		d.fail(key, "put a space after the colon in %.80q", name+":")
	case slices.Contains(sections, name) && len(d.path) == 1:
		d.fail(key, "%s belongs at the top of the document, in line with apiVersion", name)
	default:
		d.fail(key, "unknown field %.80q%s", key.Text, choices(key.Text, known))
	}
}

// optionalText returns a map's value if it is text that is not empty.
func (d *decoder) optionalText(holder *tree.Node, name string) (text *tree.Node) {
	if n := holder.Get(name); n != nil && n.Kind != tree.Null {
		d.inField(name, func() {
			if d.expect(n, tree.Scalar, "text") && n.Text != "" {
				text = n
			}
		})
	}
	return text
}

func (d *decoder) requiredText(holder *tree.Node, name string) *tree.Node {
	before := d.count
	text := d.optionalText(holder, name)
	if text == nil && d.count == before {
		d.fail(holder, "%s is required%s", name, misspelt(name, holder))
	}
	return text
}

// misspelt ends a message about a missing key with the one that was probably meant for it.
func misspelt(name string, holder *tree.Node) string {
	if written := Suggest(name, holder.Keys()); written != "" && written != name {
		return fmt.Sprintf("; %q is not a field", written)
	}
	return ""
}

// key returns the text of a node if it can name a document or a site, or else "".
func (d *decoder) key(n *tree.Node) string {
	switch key := n.Text; {
	case key == "":
		d.fail(n, "a name may not be empty")
	case strings.ContainsFunc(key, unicode.IsControl) || !utf8.ValidString(key):
		d.fail(n, "%.80q has a control character", key)
	case strings.HasPrefix(key, idPrefix) || key[0] == '/':
		d.fail(n, "%.80q may not start with id: or /, which mean an ID and a path in a reference", key)
	default:
		return key
	}
	return ""
}

// metadataName returns the metadata.name of a document, or "" after reporting why not.
func (d *decoder) metadataName(root, metadata *tree.Node) (name string) {
	if metadata == nil || metadata.Kind == tree.Null {
		d.fail(root, "metadata.name is required")
		return ""
	}
	d.inField("metadata", func() {
		if !d.expect(metadata, tree.Map, "a map with name") {
			return
		}
		if n := d.requiredText(metadata, "name"); n != nil {
			d.inField("name", func() { name = d.key(n) })
		}
	})
	return name
}

// identity returns text that is equal for equal values.
func identity(value any) string {
	switch v := value.(type) {
	case string:
		return "s" + v
	case int64:
		return strconv.FormatInt(v, 10)
	case Ref:
		return "r" + v.Kind + "\x00" + v.ID + "\x00" + v.Name
	}
	return fmt.Sprintf("%#v", value)
}
