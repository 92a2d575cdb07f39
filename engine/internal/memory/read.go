package memory

import (
	"fmt"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// effectFacts are the fields that come with another, because its Effect needs them.
var effectFacts = map[string][]string{"cpus": {"hotAdd", "powerState"}}

func (p *Platform) read(selections []backends.Selection) ([]backends.Object, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var objects []backends.Object
	var users map[spec.Ref][]spec.Ref
	for i, selection := range selections {
		kind := p.schema.Kind(selection.Kind)
		if kind == nil || slices.ContainsFunc(selections[:i], func(s backends.Selection) bool { return s.Kind == selection.Kind }) {
			return nil, refuse("kind %q is unknown, or selected twice", selection.Kind)
		}
		selected := p.selected(selection)
		for _, stored := range selected {
			object := copyOf(stored)
			switch {
			case p.Partial && 2*selection.Forecast.Objects > len(selected):
				narrow(&object, selection.Forecast.Fields)
				object.AsForecast = true
			case p.Partial && selection.Fields != nil:
				narrow(&object, selection.Fields)
			case !selection.NoContents:
				if users == nil {
					users = p.users()
				}
				object.Contents = append(object.Contents, users[RefTo(object)]...)
				object.Losses = append(object.Losses, losses(object)...)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func (p *Platform) selected(selection backends.Selection) []*backends.Object {
	var objects []*backends.Object
	for _, id := range selection.IDs {
		if object := p.objects[spec.Ref{Kind: selection.Kind, ID: id}]; object != nil {
			objects = append(objects, object)
		}
	}
	if selection.IDs != nil {
		return objects
	}
	for _, ref := range p.order {
		if ref.Kind == selection.Kind {
			objects = append(objects, p.objects[ref])
		}
	}
	return objects
}

func narrow(object *backends.Object, asked []string) {
	wanted := slices.Clone(asked)
	for _, name := range asked {
		wanted = append(wanted, effectFacts[name]...)
	}
	maps.DeleteFunc(object.Values, func(name string, _ any) bool { return !slices.Contains(wanted, name) })
	object.Partial, object.Contents, object.Losses = true, nil, nil
}

// users lists, for each object, the others that its delete would break. Members of links are not among them.
func (p *Platform) users() map[spec.Ref][]spec.Ref {
	users := map[spec.Ref][]spec.Ref{}
	for _, ref := range p.order {
		object, kind := p.objects[ref], p.schema.Kind(ref.Kind)
		user := spec.Ref{Kind: ref.Kind, ID: ref.ID, Name: object.Values.Text(spec.NameField)}
		for i := range kind.Fields {
			if top := &kind.Fields[i]; !top.IsLink() {
				eachLeaf(top, object.Values[top.Name], func(field *spec.Field, leaf any) {
					target, ok := leaf.(spec.Ref)
					if known := users[target]; ok && target != ref && !field.Has(spec.Weak) && (len(known) == 0 || known[len(known)-1] != user) {
						users[target] = append(known, user)
					}
				})
			}
		}
	}
	return users
}

func losses(object backends.Object) []string {
	var lines []string
	for _, disk := range object.Values.Records(disksField) {
		lines = append(lines, fmt.Sprintf("disk %d (%s)", disk.Int("slot"), disk.Size("size")))
	}
	return lines
}
