package bind

import "github.com/invctl/invctl/spec"

// candidate is what a reference may name: a document, matched or not, or else a live object.
type candidate struct {
	declaration *declaration
	object      *Object
}

// lookup lists what a reference may name, without matching anything. Resolving and predicting a path both start here.
type lookup struct {
	b       *Bindings
	docs    map[named][]*declaration // by the name that they state
	aliases map[named][]*Object      // built on demand
}

func newLookup(b *Bindings, declarations []*declaration) *lookup {
	l := &lookup{b: b, docs: make(map[named][]*declaration, len(declarations))}
	for _, d := range declarations {
		name := named{d.doc.Kind.Name, d.doc.Spec.Text(spec.NameField)}
		l.docs[name] = append(l.docs[name], d)
	}
	return l
}

// exact returns what a reference names by ID, else by a key in the files, else by a key that this inventory owns.
// Only if there is none, and the reference is not an ID, do names count.
func (l *lookup) exact(kinds []string, ref spec.Ref) []candidate {
	var found []candidate
	for _, kind := range kinds {
		if byID := (spec.Ref{Kind: kind, ID: ref.ID}); ref.ID != "" && l.b.Site.Object(byID) != nil {
			found = append(found, candidate{object: l.b.At(byID)})
		} else if d := l.b.byKey[named{kind, ref.Name}]; d != nil {
			found = append(found, candidate{declaration: d})
		}
	}
	if len(found) > 0 {
		return found
	}
	for _, kind := range kinds {
		for _, o := range l.b.MarkedAs(kind, ref.Name) {
			found = append(found, candidate{object: o})
		}
	}
	return found
}

// withName returns all that may end up with a name.
func (l *lookup) withName(name named) []candidate {
	var found []candidate
	for _, d := range l.docs[name] {
		found = append(found, candidate{declaration: d})
	}
	for _, o := range l.b.byName[name] {
		if o.Doc == nil {
			found = append(found, candidate{object: o})
		}
	}
	return found
}

func (l *lookup) withAlias(kinds []string, alias string) []*Object {
	if l.aliases == nil {
		l.aliases = map[named][]*Object{}
		for _, o := range l.b.Existing {
			for _, name := range o.Live.Aliases {
				l.aliases[named{o.Ref.Kind, name}] = append(l.aliases[named{o.Ref.Kind, name}], o)
			}
		}
	}
	var found []*Object
	for _, kind := range kinds {
		found = append(found, l.aliases[named{kind, alias}]...)
	}
	return found
}

func kindsOf(field *spec.Field, ref spec.Ref) []string {
	if ref.Kind != "" {
		return []string{ref.Kind}
	}
	return field.To
}
