package api

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

// pageSize is what vCenter is known to serve at once.
const pageSize = 100

// Entity is a managed object with some of its properties.
type Entity struct {
	Ref   moRef
	Props []types.DynamicProperty
	// Withheld is the fault that came in place of a property.
	Withheld error
}

// Lookup returns a property, and whether the server sent it.
func Lookup[T any](e Entity, path string) (T, bool) {
	for i := range e.Props {
		if e.Props[i].Name == path {
			value, ok := e.Props[i].Val.(T)
			return value, ok
		}
	}
	var unset T
	return unset, false
}

// Prop returns a property, or its zero value.
func Prop[T any](e Entity, path string) T {
	value, _ := Lookup[T](e, path)
	return value
}

// Refs returns a property that lists references.
func (e Entity) Refs(path string) []moRef {
	return Prop[types.ArrayOfManagedObjectReference](e, path).ManagedObjectReference
}

// Retrieve hands each page to use as it arrives. A property that the server withholds is an error.
func (c *Client) Retrieve(ctx context.Context, filter types.PropertyFilterSpec, use func([]Entity) error) error {
	return c.RetrieveAsServed(ctx, filter, func(page []Entity) error {
		for _, e := range page {
			if e.Withheld != nil {
				return e.Withheld
			}
		}
		return use(page)
	})
}

// RetrieveAsServed leaves it to use to look at what was withheld.
func (c *Client) RetrieveAsServed(ctx context.Context, filter types.PropertyFilterSpec, use func([]Entity) error) error {
	collector := c.Content.PropertyCollector
	filter.PropSet = c.supported(filter.PropSet)
	first, err := methods.RetrievePropertiesEx(ctx, c, &types.RetrievePropertiesEx{
		This: collector, SpecSet: []types.PropertyFilterSpec{filter}, Options: types.RetrieveOptions{MaxObjects: pageSize},
	})
	if err != nil {
		return err
	}
	for result := first.Returnval; result != nil; {
		if err := use(entitiesOf(result.Objects)); err != nil || result.Token == "" {
			return err
		}
		next, err := methods.ContinueRetrievePropertiesEx(ctx, c, &types.ContinueRetrievePropertiesEx{This: collector, Token: result.Token})
		if err != nil {
			return err
		}
		result = &next.Returnval
	}
	return nil
}

func entitiesOf(objects []types.ObjectContent) []Entity {
	page := make([]Entity, 0, len(objects))
	for _, object := range objects {
		if len(object.MissingSet) == 0 {
			page = append(page, Entity{Ref: object.Obj, Props: object.PropSet})
			continue
		}
		missing := object.MissingSet[0]
		if gone, ok := missing.Fault.Fault.(*types.ManagedObjectNotFound); ok && gone.Obj.Value == object.Obj.Value {
			continue // deleted while it was being read
		}
		what := fmt.Sprintf("read %s of %s %s", missing.Path, object.Obj.Type, object.Obj.Value)
		page = append(page, Entity{Ref: object.Obj, Props: object.PropSet, Withheld: refusal(what, missing.Fault.LocalizedMessage, missing.Fault.Fault)})
	}
	return page
}

// RetrieveAll is Retrieve for a result that is small enough to hold.
func (c *Client) RetrieveAll(ctx context.Context, filter types.PropertyFilterSpec) ([]Entity, error) {
	var all []Entity
	err := c.Retrieve(ctx, filter, func(page []Entity) error {
		all = append(all, page...)
		return nil
	})
	return all, err
}

// Fetch reads properties of objects of one type. Those that are gone are left out.
func (c *Client) Fetch(ctx context.Context, refs []moRef, moType string, paths ...string) ([]Entity, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	return c.RetrieveAll(ctx, FilterOf(refs, types.PropertySpec{Type: moType, PathSet: paths}))
}

// FetchOne reads properties of an object that must exist.
func (c *Client) FetchOne(ctx context.Context, ref moRef, paths ...string) (Entity, error) {
	found, err := c.Fetch(ctx, []moRef{ref}, ref.Type, paths...)
	if err != nil {
		return Entity{}, err
	}
	if len(found) == 0 {
		return Entity{}, fmt.Errorf("%s %s no longer exists", ref.Type, ref.Value)
	}
	return found[0], nil
}

// FilterOf selects objects by reference, and leaves out those that are gone.
func FilterOf(refs []moRef, props ...types.PropertySpec) types.PropertyFilterSpec {
	filter := types.PropertyFilterSpec{PropSet: props, ReportMissingObjectsInResults: new(true)}
	for _, ref := range refs {
		filter.ObjectSet = append(filter.ObjectSet, types.ObjectSpec{Obj: ref})
	}
	return filter
}

// FilterVia selects the objects that a property of another lists. If that one is gone, the read fails.
func FilterVia(from moRef, path string, props ...types.PropertySpec) types.PropertyFilterSpec {
	return types.PropertyFilterSpec{PropSet: props, ObjectSet: []types.ObjectSpec{{
		Obj: from, Skip: new(true),
		SelectSet: []types.BaseSelectionSpec{&types.TraversalSpec{Type: from.Type, Path: path, Skip: new(false)}},
	}}}
}

// WithView lends use a view of the whole inventory. vCenter pays to keep a view current, so none outlives its read.
func (c *Client) WithView(ctx context.Context, use func(view moRef) error) error {
	created, err := methods.CreateContainerView(ctx, c, &types.CreateContainerView{
		This: *c.Content.ViewManager, Container: c.Content.RootFolder, Recursive: true,
	})
	if err != nil {
		return err
	}
	err = use(created.Returnval)
	// A view that cannot be destroyed goes with the session.
	_, _ = methods.DestroyView(ctx, sender(c.send), &types.DestroyView{This: created.Returnval})
	return err
}
