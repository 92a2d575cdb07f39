package spec

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/spec/internal/tree"
)

// mostSpread bounds the parts that one written part stands for, since lists multiply.
const mostSpread = 1000

// spread returns the parts that one stands for. Where ports and remote have Spreads, {ports: [80, 443], remote: [a, b]} is four.
func (d *decoder) spread(part *tree.Node, field *Field) []*tree.Node {
	parts := []*tree.Node{part}
	for i := 1; part.Kind == tree.Map && i < len(part.Items); i += 2 {
		inner, list := field.Field(part.Items[i-1].Text), part.Items[i]
		switch {
		case inner == nil || !inner.Has(Spreads) || list.Kind != tree.List:
			continue
		case len(list.Items) == 0:
			d.fail(list, "%s is an empty list: give it an item, or leave this part out", inner.Name)
			return nil
		case len(parts)*len(list.Items) > mostSpread:
			d.fail(list, "its lists would make more than %d parts: split it", mostSpread)
			return nil
		}
		var each []*tree.Node
		for _, partial := range parts {
			for _, item := range list.Items {
				entries := slices.Clone(partial.Items)
				entries[i] = item
				each = append(each, tree.NewMap(part.Position, entries...))
			}
		}
		parts = each
	}
	return parts
}

// spreads says which of a document's parts are written as one, in order, so that an amendment finds its place in the file.
type spreads []spreadParts

type spreadParts struct {
	section, field string
	first, count   int
}

func (d *decoder) noteSpread(field *Field, first, count int) {
	d.spreads = append(d.spreads, spreadParts{d.path[0].name, field.Name, first, count})
}

// written returns the place in the file's list of the part at an index. Its error says that the part has no place of its own.
func (s spreads) written(section, field string, index int) (int, error) {
	place := index
	for _, parts := range s {
		switch {
		case parts.section != section || parts.field != field || index < parts.first:
		case index < parts.first+parts.count:
			return 0, fmt.Errorf("it is one of the %d that a single entry makes with its lists", parts.count)
		default:
			place -= parts.count - 1
		}
	}
	return place, nil
}
