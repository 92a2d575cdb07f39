package order

import (
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/spec"
)

// joinsFirst has a member join its new groups before it leaves the old ones. On the end that writes them, links come
// before its update and unlinks after. Links between the same two objects follow the order of their fields:
// a user joins a group before it becomes that group's admin, and stops being admin before it leaves.
func joinsFirst(set *change.Set) (e edges) {
	joins := map[relation.Membership][]*change.Step{}
	between := map[[2]spec.Ref][]*change.Step{}
	for _, st := range set.Steps {
		if link, ok := st.Link(); ok {
			ends := [2]spec.Ref{link.Writer(), link.Other()}
			between[ends] = append(between[ends], st)
			if st.Action == plan.Link {
				joins[link.Membership()] = append(joins[link.Membership()], st)
			}
		}
	}
	for _, st := range set.Steps {
		link, ok := st.Link()
		if !ok {
			continue
		}
		leaves, writer := st.Action == plan.Unlink, set.At(link.Writer())
		if leaves {
			for _, join := range joins[link.Membership()] {
				e.add(st, join, change.Preferred)
			}
		}
		// A field that such links depend on is switched on before them, and off after they have gone.
		if switched := link.While != "" && writer.Changes(link.While); leaves != switched {
			e.add(st, writer.Update, change.Preferred)
		} else if writer.Update != writer.Ready() {
			e.add(writer.Update, st, change.Preferred)
		}
		for _, other := range between[[2]spec.Ref{link.Writer(), link.Other()}] {
			if theirs, _ := other.Link(); other.Action == st.Action && (theirs.Position < link.Position) != leaves {
				e.add(st, other, change.Preferred)
			}
		}
	}
	return e
}
