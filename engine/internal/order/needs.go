package order

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// neighboursFirst applies Kind.Needs. A server names its network and never the subnet, yet the subnet must be in place
// before the server is made, and must stay until the server has gone.
func neighboursFirst(set *change.Set) (e edges) {
	busy := map[string][]*change.Object{} // by kind, those that have a step
	seen := map[*change.Object]bool{}
	for _, st := range set.Steps {
		for _, o := range [...]*change.Object{st.Object, st.GroupObject} {
			if o != nil && !seen[o] {
				seen[o], busy[o.Ref.Kind] = true, append(busy[o.Ref.Kind], o)
			}
		}
	}
	for _, kind := range set.Bindings.Schema.Kinds {
		for _, need := range kind.Needs {
			e.applyNeed(need, busy[kind.Name], busy[need.Kind])
		}
	}
	return e
}

func (e *edges) applyNeed(need spec.Need, users, providers []*change.Object) {
	after, before := map[spec.Ref][]*change.Object{}, map[spec.Ref][]*change.Object{} // providers, by what they refer to
	for _, provider := range providers {
		for _, ref := range values.RefsAt(provider.Values(), need.Field) {
			after[ref] = append(after[ref], provider)
		}
		if !provider.IsNew() {
			for _, ref := range values.RefsAt(provider.Live.Values, need.Field) {
				before[ref] = append(before[ref], provider)
			}
		}
	}
	for _, user := range users {
		for _, ref := range values.RefsAt(user.Values(), need.Via) {
			for _, provider := range after[ref] {
				e.awaitProvider(user, provider)
			}
		}
		if user.IsNew() {
			continue
		}
		for _, ref := range values.RefsAt(user.Live.Values, need.Via) {
			for _, provider := range before[ref] {
				e.keepProvider(user, provider, !slices.Contains(values.RefsAt(provider.Values(), need.Field), ref))
			}
		}
	}
}

func (e *edges) awaitProvider(user, provider *change.Object) {
	for _, st := range [...]*change.Step{user.Ready(), user.Update} {
		if st != nil && !user.IsDeleted() && !provider.IsDeleted() {
			e.add(st, provider.Ready(), change.Preferred)
			e.awaitSetUp(st, provider)
		}
	}
}

// keepProvider keeps a provider whole until an object that needed it has gone or moved.
func (e *edges) keepProvider(user, provider *change.Object, movesAway bool) {
	for _, leaves := range [...]*change.Step{user.Delete, user.Update} {
		e.add(provider.Delete, leaves, change.Preferred)
		if movesAway {
			e.add(provider.Update, leaves, change.Preferred)
		}
		for link := range provider.LinkStepsBesides(nil) {
			if link.Action == plan.Unlink {
				e.add(link, leaves, change.Preferred)
			}
		}
	}
}
