package opennebula

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/opennebula/internal/api"
)

func kindNamed(name string) (*kind, error) {
	for _, k := range kinds() {
		if k.Name == name {
			return k, nil
		}
	}
	return nil, fmt.Errorf("OpenNebula has no kind %s", name)
}

func (c *conn) Read(ctx context.Context, selections []backends.Selection) ([]backends.Object, error) {
	results := make([][]backends.Object, len(selections))
	reads, ctx := errgroup.WithContext(ctx)
	r := &reading{conn: c, ctx: ctx, listsPools: slices.ContainsFunc(selections, func(s backends.Selection) bool { return s.IDs == nil })}
	r.hasVMGroups = slices.ContainsFunc(selections, func(s backends.Selection) bool { return s.Kind == vmGroupPool.kind && !s.Optional })
	if r.hasVMGroups {
		r.version = sync.OnceValues(func() (string, error) { return c.call(ctx, "one.system.version") })
	}
	for i, selection := range selections {
		reads.Go(func() error {
			k, err := kindNamed(selection.Kind)
			switch {
			case err != nil:
			case selection.IDs == nil:
				results[i], err = r.readPool(k, selection)
			default:
				results[i], err = r.readEach(k, selection)
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(results...), nil
}

func (r *reading) readPool(k *kind, selection backends.Selection) ([]backends.Object, error) {
	pool, err := r.list(k.pool)
	if k.adminOnly && selection.Optional && api.Refused(err, api.NotAuthorized) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	objects := make([]backends.Object, len(pool.elements))
	for i, element := range pool.elements {
		if lacksActions(element) && (selection.Fields == nil || slices.Contains(selection.Fields, scheduleField)) {
			if element, err = r.fetch(r.ctx, k.element, "one."+k.api+".info", objectID(element.get("ID"))); err != nil {
				return nil, err
			}
		}
		if objects[i], err = r.object(k, element); err != nil {
			return nil, err
		}
		objects[i].ContentsLeftOut = dependencies[k.Name] != nil
	}
	// Hosts are read with VM groups because a role could name one. A tenant sees none, and needs none for that.
	forRoles := k.pool == hostPool && r.hasVMGroups
	if !selection.Optional && !forRoles && r.hidden(k, objects) {
		return nil, fmt.Errorf("OpenNebula hides objects of kind %s from this user, so invctl cannot tell what exists: "+
			"use a member of the oneadmin group, or grant USE on all of them with an ACL rule", k.Name)
	}
	slices.SortFunc(objects, func(a, b backends.Object) int {
		return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	})
	return objects, nil
}

// hidden reports whether a pool is short for want of rights: it lacks the object that always exists, or has none at all.
func (c *conn) hidden(k *kind, objects []backends.Object) bool {
	return k.privileged && !c.caller.isAdmin() && !slices.ContainsFunc(objects, func(object backends.Object) bool {
		return object.Builtin || k.builtin == nil
	})
}

func (r *reading) readEach(k *kind, selection backends.Selection) ([]backends.Object, error) {
	var objects []backends.Object
	for _, id := range selection.IDs {
		if !isID(id) {
			continue
		}
		element, err := handle{r.conn, k, objectID(id)}.info(r.ctx)
		if err != nil {
			return nil, err
		}
		if element == nil {
			continue
		}
		object, err := r.object(k, element)
		if err != nil {
			return nil, err
		}
		object.Native = element
		objects = append(objects, object)
	}
	if len(objects) > 0 && !selection.NoContents {
		return objects, r.addDependents(objects)
	}
	return objects, nil
}

func (r *reading) object(k *kind, element *node) (backends.Object, error) {
	object := k.decode(r.conn, element)
	if k.lookUp == nil {
		return object, nil
	}
	err := k.lookUp(r, element, &object)
	return object, err
}
