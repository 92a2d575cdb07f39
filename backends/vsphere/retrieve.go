package vsphere

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

// pageSize is what vCenter is known to serve at once.
const pageSize = 100

// entity is a managed object with some of its properties.
type entity struct {
	ref   moRef
	props []types.DynamicProperty
	// withheld is the fault that came in place of a property.
	withheld error
}

// lookup returns a property, and whether the server sent it.
func lookup[T any](e entity, path string) (T, bool) {
	for i := range e.props {
		if e.props[i].Name == path {
			value, ok := e.props[i].Val.(T)
			return value, ok
		}
	}
	var unset T
	return unset, false
}

// prop returns a property, or its zero value.
func prop[T any](e entity, path string) T {
	value, _ := lookup[T](e, path)
	return value
}

func (e entity) refs(path string) []moRef {
	return prop[types.ArrayOfManagedObjectReference](e, path).ManagedObjectReference
}

// retrieve hands each page to use as it arrives. A property that the server withholds is an error.
func (c *client) retrieve(ctx context.Context, filter types.PropertyFilterSpec, use func([]entity) error) error {
	return c.retrieveAsServed(ctx, filter, func(page []entity) error {
		for _, e := range page {
			if e.withheld != nil {
				return e.withheld
			}
		}
		return use(page)
	})
}

// retrieveAsServed leaves it to use to look at what was withheld.
func (c *client) retrieveAsServed(ctx context.Context, filter types.PropertyFilterSpec, use func([]entity) error) error {
	collector := c.content.PropertyCollector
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

func entitiesOf(objects []types.ObjectContent) []entity {
	page := make([]entity, 0, len(objects))
	for _, object := range objects {
		if len(object.MissingSet) == 0 {
			page = append(page, entity{ref: object.Obj, props: object.PropSet})
			continue
		}
		missing := object.MissingSet[0]
		if gone, ok := missing.Fault.Fault.(*types.ManagedObjectNotFound); ok && gone.Obj.Value == object.Obj.Value {
			continue // deleted while it was being read
		}
		what := fmt.Sprintf("read %s of %s %s", missing.Path, object.Obj.Type, object.Obj.Value)
		page = append(page, entity{ref: object.Obj, props: object.PropSet, withheld: refusal(what, missing.Fault.LocalizedMessage, missing.Fault.Fault)})
	}
	return page
}

func (c *client) retrieveAll(ctx context.Context, filter types.PropertyFilterSpec) ([]entity, error) {
	var all []entity
	err := c.retrieve(ctx, filter, func(page []entity) error {
		all = append(all, page...)
		return nil
	})
	return all, err
}

// fetch reads properties of objects of one type. Those that are gone are left out.
func (c *client) fetch(ctx context.Context, refs []moRef, moType string, paths ...string) ([]entity, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	return c.retrieveAll(ctx, filterOf(refs, types.PropertySpec{Type: moType, PathSet: paths}))
}

// fetchOne reads properties of an object that must exist.
func (c *client) fetchOne(ctx context.Context, ref moRef, paths ...string) (entity, error) {
	found, err := c.fetch(ctx, []moRef{ref}, ref.Type, paths...)
	if err != nil {
		return entity{}, err
	}
	if len(found) == 0 {
		return entity{}, fmt.Errorf("%s %s no longer exists", ref.Type, ref.Value)
	}
	return found[0], nil
}

// filterOf selects objects by reference, and leaves out those that are gone.
func filterOf(refs []moRef, props ...types.PropertySpec) types.PropertyFilterSpec {
	filter := types.PropertyFilterSpec{PropSet: props, ReportMissingObjectsInResults: new(true)}
	for _, ref := range refs {
		filter.ObjectSet = append(filter.ObjectSet, types.ObjectSpec{Obj: ref})
	}
	return filter
}

// filterVia selects the objects that a property of another lists. If that one is gone, the read fails.
func filterVia(from moRef, path string, props ...types.PropertySpec) types.PropertyFilterSpec {
	return types.PropertyFilterSpec{PropSet: props, ObjectSet: []types.ObjectSpec{{
		Obj: from, Skip: new(true),
		SelectSet: []types.BaseSelectionSpec{&types.TraversalSpec{Type: from.Type, Path: path, Skip: new(false)}},
	}}}
}

// withView lends use a view of the whole inventory. vCenter pays to keep a view current, so none outlives its read.
func (c *client) withView(ctx context.Context, use func(view moRef) error) error {
	created, err := methods.CreateContainerView(ctx, c, &types.CreateContainerView{
		This: *c.content.ViewManager, Container: c.content.RootFolder, Recursive: true,
	})
	if err != nil {
		return err
	}
	err = use(created.Returnval)
	// A view that cannot be destroyed goes with the session.
	_, _ = methods.DestroyView(ctx, sender(c.send), &types.DestroyView{This: created.Returnval})
	return err
}
