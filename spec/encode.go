package spec

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/invctl/invctl/spec/internal/emit"
)

// Encode writes the Inventory, if it is named, and then the documents, so that Load gives them back.
// A Secret is written as its reference. Any other value is written as it is, so an export leaves out what is Sensitive first.
func Encode(w io.Writer, files *Files) error {
	return encode(w, files, layout{between: "---\n", document: emit.Document})
}

// EncodeJSON is Encode as a JSON array.
func EncodeJSON(w io.Writer, files *Files) error {
	return encode(w, files, layout{start: "[\n", between: ",\n", end: "\n]\n", document: emit.JSON})
}

type layout struct {
	start, between, end string
	document            func([]byte, emit.Block) []byte
}

func encode(w io.Writer, files *Files, as layout) error {
	out := bufio.NewWriter(w)
	_, _ = out.WriteString(as.start) // Flush reports an error
	e := encoder{sites: map[string]int{}}
	for _, site := range files.Sites {
		e.sites[site.Backend]++
	}
	var text []byte
	separator := ""
	write := func(kind, name string, document emit.Block) error {
		if e.err != nil {
			return fmt.Errorf("writing %s %q: %w", kind, name, e.err)
		}
		text, separator = as.document(append(text[:0], separator...), document), as.between
		_, err := out.Write(text)
		return err
	}
	if files.Inventory != "" {
		if err := write(inventoryKind, files.Inventory, e.inventory(files)); err != nil {
			return err
		}
	}
	for _, doc := range files.Documents {
		if err := write(doc.Kind.Name, doc.Name, e.document(doc)); err != nil {
			return err
		}
	}
	_, _ = out.WriteString(as.end)
	return out.Flush()
}

type encoder struct {
	sites map[string]int // how many each backend has
	err   error
}

func entry(key string, value emit.Value) emit.Entry { return emit.Entry{Key: key, Value: value} }

// withBlock adds a section unless it is empty.
func withBlock(document emit.Block, key string, section []emit.Entry) emit.Block {
	if len(section) == 0 {
		return document
	}
	return append(document, entry(key, emit.Block(section)))
}

func (e *encoder) inventory(files *Files) emit.Block {
	var sites emit.Block
	for _, site := range files.Sites {
		implied := len(site.Options) == 0 && site.Name == site.Backend && e.sites[site.Backend] == 1 && files.uses(site.Name)
		if !implied {
			sites = withBlock(sites, site.Name, append(emit.Map{entry("backend", emit.Text(site.Backend))}, e.entries(site.Options, &Field{})...))
		}
	}
	var spec emit.Block
	if files.Lock {
		spec = append(spec, entry("lock", emit.Text(platformLock)))
	}
	return withBlock(emit.Block{
		entry("apiVersion", emit.Text(inventoryVersion)),
		entry("kind", emit.Text(inventoryKind)),
		entry("metadata", emit.Block{entry("name", emit.Text(files.Inventory))}),
	}, "spec", withBlock(spec, "sites", sites))
}

func (e *encoder) document(doc *Document) emit.Block {
	spec := e.record(doc.Spec, doc.Kind.Fields)
	if i := slices.IndexFunc(spec, func(field emit.Entry) bool { return field.Key == NameField }); i >= 0 {
		switch doc.Spec[NameField] {
		case doc.Name:
			spec = slices.Delete(spec, i, i+1)
		case nil:
			spec[i].Value = emit.Text("")
		}
	}
	var ownership, absent emit.Block
	for i := range doc.Kind.Fields {
		field := &doc.Kind.Fields[i]
		if stated := doc.Ownership[field.Name]; stated != "" {
			ownership = append(ownership, entry(field.Name, emit.Text(stated)))
		}
		if items := doc.Absent[field.Name]; len(items) > 0 {
			if field.Type == Map {
				field = &Field{Name: field.Name, Type: List}
			}
			absent = append(absent, entry(field.Name, e.value(items, field)))
		}
	}
	document := emit.Block{
		entry("apiVersion", emit.Text(doc.Backend+versionSuffix)),
		entry("kind", emit.Text(doc.Kind.Name)),
		entry("metadata", e.metadata(doc)),
	}
	document = withBlock(withBlock(withBlock(document, "spec", spec), "ownership", ownership), "absent", absent)
	if doc.WaitFor != (WaitFor{}) {
		document = append(document, entry("waitFor", encodeWaitFor(doc.WaitFor)))
	}
	if len(doc.After) > 0 {
		document = append(document, entry("after", e.value(ListOf(doc.After), &Field{Type: List})))
	}
	return document
}

func encodeWaitFor(w WaitFor) emit.Value {
	var endpoint emit.Map
	if w.Network.IsValid() {
		endpoint = append(endpoint, entry(string(WaitAddress), emit.Text(w.Network.String())))
	}
	if w.Port != 0 {
		endpoint = append(endpoint, entry(string(WaitPort), emit.Plain(strconv.Itoa(int(w.Port)))))
	}
	if endpoint != nil {
		return endpoint
	}
	return emit.Text(w.Forms()[0])
}

func (e *encoder) metadata(doc *Document) emit.Block {
	metadata := emit.Block{entry("name", emit.Text(doc.Name))}
	if e.sites[doc.Backend] > 1 {
		metadata = append(metadata, entry("site", emit.Text(doc.Site)))
	}
	if doc.ID != "" {
		metadata = append(metadata, entry("id", emit.Text(doc.ID)))
	}
	if doc.RenamedFrom != "" {
		metadata = append(metadata, entry("renamedFrom", emit.Text(doc.RenamedFrom)))
	}
	if doc.Protect != nil {
		metadata = append(metadata, entry("protect", emit.Plain(strconv.FormatBool(*doc.Protect))))
	}
	if len(doc.Labels) > 0 {
		var labels emit.Map
		for _, key := range slices.Sorted(maps.Keys(doc.Labels)) {
			labels = append(labels, entry(key, emit.Text(doc.Labels[key])))
		}
		metadata = append(metadata, entry("labels", labels))
	}
	return metadata
}

func (e *encoder) fail(format string, args ...any) emit.Value {
	e.err = cmp.Or(e.err, fmt.Errorf(format, args...))
	return emit.Plain("null")
}

// record writes the fields that can be declared, in the schema's order.
func (e *encoder) record(values Values, fields []Field) emit.Map {
	entries, known := make(emit.Map, 0, len(values)), 0
	for i := range fields {
		if value, ok := values[fields[i].Name]; ok {
			if known++; fields[i].declarable() {
				entries = append(entries, entry(fields[i].Name, e.value(value, &fields[i])))
			}
		}
	}
	if known < len(values) {
		unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool { return findField(fields, name) != nil })
		e.fail("the schema has no field %q", unknown[0])
	}
	return entries
}

func (e *encoder) entries(values Values, element *Field) emit.Map {
	entries := make(emit.Map, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, entry(key, e.value(values[key], element)))
	}
	return entries
}

func (e *encoder) value(value any, field *Field) emit.Value {
	switch v := value.(type) {
	case nil:
		return emit.Plain("null")
	case string:
		if field.Type == Password {
			return e.fail("%s holds a secret's text, which is never written", field.Name)
		}
		return emit.Text(v)
	case bool, int64, Bytes:
		return emit.Plain(fmt.Sprint(v))
	case float64:
		return emit.Plain(strconv.FormatFloat(v, 'f', -1, 64))
	case Secret:
		return encodeSecret(v)
	case Ref:
		return e.ref(v, field)
	case []any:
		element, list := field.Element(), make(emit.List, len(v))
		for i, item := range v {
			list[i] = e.value(item, &element)
		}
		return list
	case Values:
		if field.Type == Record {
			return e.record(v, field.Fields)
		}
		element := field.Element()
		return e.entries(v, &element)
	default:
		return e.fail("%s holds a %T, which a document cannot", field.Name, value)
	}
}

func (e *encoder) ref(ref Ref, field *Field) emit.Value {
	text := ref.Name
	if ref.ID != "" {
		text, ref.Name = idPrefix+ref.ID, ""
	}
	if len(field.To) < 2 {
		ref.Kind = ""
	} else if ref.Kind != "" {
		text = ref.Kind + "/" + text
	}
	if text == "" || parseRef(text, field.To) != ref {
		return e.fail("%s: the reference %q would be read as another; refer to the object by its ID", field.Name, text)
	}
	return emit.Text(text)
}
