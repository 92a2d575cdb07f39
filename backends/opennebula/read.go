package opennebula

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

type conn struct {
	api
	address string
	zone    string
	userID  string
	admin   bool
	// naming is held from allocate to chown. Until then the name is taken among the caller's own,
	// and for some kinds oned's check of a name is not safe against a second allocate.
	naming sync.Mutex
}

func (c *conn) Endpoint() backends.Endpoint {
	return backends.Endpoint{Address: c.address, ID: c.address, ByAddress: true}
}

// Close has nothing to do: every call carries the credentials, on a connection of its own.
func (c *conn) Close(context.Context) error { return nil }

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
	for i, selection := range selections {
		reads.Go(func() error {
			k, err := kindNamed(selection.Kind)
			switch {
			case err != nil:
			case selection.IDs == nil:
				results[i], err = c.readPool(ctx, k, selection.Optional)
			default:
				results[i], err = c.readEach(ctx, k, selection)
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(results...), nil
}

// fetch makes a call whose answer is a document with that root.
func (c *conn) fetch(ctx context.Context, root, method string, args ...any) (*node, error) {
	answer, err := c.call(ctx, method, args...)
	if err != nil {
		return nil, err
	}
	element, err := parseXML(answer)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	if element.name != root {
		return nil, fmt.Errorf("%s: the answer is a %s, and not a %s", method, element.name, root)
	}
	return element, nil
}

func (c *conn) readPool(ctx context.Context, k *kind, optional bool) ([]backends.Object, error) {
	pool, err := c.fetch(ctx, k.element+"_POOL", "one."+k.api+"pool."+k.listing, k.filter...)
	if err != nil {
		return nil, err
	}
	// The pools of users and groups list quotas beside their objects, where info has them inside.
	quotas := map[string][]*node{}
	for _, entry := range pool.all("QUOTAS") {
		quotas[entry.get("ID")] = entry.children
	}
	var objects []backends.Object
	for _, element := range pool.all(k.element) {
		element.children = append(element.children, quotas[element.get("ID")]...)
		objects = append(objects, k.decode(c, element))
	}
	if !optional && c.hidden(k, objects) {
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
	return k.privileged && !c.admin && !slices.ContainsFunc(objects, func(object backends.Object) bool {
		return object.Builtin || k.builtin == nil
	})
}

func (c *conn) readEach(ctx context.Context, k *kind, selection backends.Selection) ([]backends.Object, error) {
	var objects []backends.Object
	for _, id := range selection.IDs {
		// To oned, -1 is the caller's own user or group.
		if number, err := strconv.ParseUint(id, 10, 31); err != nil || strconv.FormatUint(number, 10) != id {
			continue
		}
		element, err := handle{c, k, objectID(id)}.info(ctx)
		if err != nil {
			return nil, err
		}
		if element != nil {
			object := k.decode(c, element)
			object.Native = element
			objects = append(objects, object)
		}
	}
	if len(objects) > 0 && !selection.NoContents {
		return objects, c.addReferrers(ctx, k, objects)
	}
	return objects, nil
}

// addReferrers lists in Contents the objects that oned would leave with a dangling reference.
func (c *conn) addReferrers(ctx context.Context, k *kind, objects []backends.Object) error {
	var selections []backends.Selection
	for _, name := range k.unguarded {
		selections = append(selections, backends.Selection{Kind: name})
	}
	others, err := c.Read(ctx, selections)
	for i := range objects {
		target := spec.Ref{Kind: k.Name, ID: objects[i].ID}
		for _, other := range others {
			if refersTo(other.Values, target) {
				objects[i].Contents = append(objects[i].Contents, spec.Ref{Kind: other.Kind, ID: other.ID, Name: other.Values.Text(spec.NameField)})
			}
		}
	}
	return err
}

func refersTo(value any, target spec.Ref) bool {
	switch value := value.(type) {
	case spec.Ref:
		return value == target
	case []any:
		return slices.ContainsFunc(value, func(element any) bool { return refersTo(element, target) })
	case spec.Values:
		for _, field := range value {
			if refersTo(field, target) {
				return true
			}
		}
	}
	return false
}
