package engine

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// guestDigests stand for the guest data that a plan overwrites and does not show, so that a saved plan notices a change to it.
type guestDigests struct {
	Salt        string           `json:"salt"`
	ByOperation map[int][]string `json:"digests,omitempty"`
}

func (d *guestDigests) add(operation int, path string, value any) {
	sum := sha256.Sum256([]byte(d.Salt + values.Fingerprint(value)))
	d.ByOperation[operation] = append(d.ByOperation[operation], fmt.Sprintf("%s with the digest %x", path, sum[:8]))
}

func digestGuestData(p *Plan, salt string) *guestDigests {
	d := &guestDigests{salt, map[int][]string{}}
	for i := range p.Operations {
		op := &p.Operations[i]
		work := plan.WorkOf(op)
		if work == nil {
			continue
		}
		if task, updates := work.Task.(*plan.UpdateTask); updates {
			for _, change := range diff.Compare(task.Goal, task.Seen, func(ref spec.Ref) string { return ref.ID }).Changes {
				if change.Guest && !change.Secret && !values.Empty(change.Before) {
					d.add(op.ID, change.Path, change.Before)
				}
			}
		}
	}
	return d
}

// migrateGuestData takes the guest data out of a plan that the first release saved, which showed it.
func migrateGuestData(p *Plan, schemas []*spec.Schema) *guestDigests {
	d := &guestDigests{rand.Text(), map[int][]string{}}
	for _, op := range p.Operations {
		for i, change := range op.Changes {
			name, key, ok := plan.MapKey(change)
			if field := fieldOf(p, &op, name, schemas); ok && field != nil && values.IsGuestKey(field, key) && change.Before != "" && change.Before != values.Hidden {
				d.add(op.ID, change.Field, change.Before)
				op.Changes[i].Before = values.GuestData
			}
		}
	}
	return d
}

// fieldOf returns a top-level field of an operation's kind, or nil.
func fieldOf(p *Plan, op *Operation, name string, schemas []*spec.Schema) *spec.Field {
	for _, schema := range schemas {
		serves := slices.ContainsFunc(p.Sites, func(site Site) bool { return site.Name == op.Site && site.Backend == schema.Name })
		if kind := schema.Kind(op.Kind); serves && kind != nil {
			return kind.Field(name)
		}
	}
	return nil
}
