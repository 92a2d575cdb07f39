package simulator

import (
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleViews() {
	returning(v, (*call).createContainerView)
	returning(v, func(c *call, _ *mo.ViewManager, request *types.CreateListView) (reference, error) {
		view := &mo.ListView{}
		if missing := c.addToView(view, request.Obj); len(missing) > 0 {
			return reference{}, objectNotFound(missing[0])
		}
		return c.own("ListView", &view.Self, view), nil
	})
	returning(v, func(c *call, view *mo.ListView, request *types.ModifyListView) ([]reference, error) {
		missing := c.addToView(view, request.Add)
		view.View = slices.DeleteFunc(view.View, func(ref reference) bool { return slices.Contains(request.Remove, ref) })
		return missing, nil
	})
	returning(v, func(c *call, view *mo.ListView, request *types.ResetListView) ([]reference, error) {
		view.View = nil
		return c.addToView(view, request.Obj), nil
	})
	handle(v, func(c *call, view *mo.ManagedObjectView, _ *types.DestroyView) error {
		delete(c.session.objects, view.Self)
		return nil
	})
}

func (c *call) createContainerView(_ *mo.ViewManager, request *types.CreateContainerView) (reference, error) {
	container, err := need[mo.ManagedEntity](c.vcenter, request.Container)
	if err != nil {
		return reference{}, err
	}
	if slices.ContainsFunc(request.Type, func(kind string) bool { return !isA(kind, "ManagedEntity") }) {
		return reference{}, invalidArgument("type")
	}
	view := &mo.ContainerView{Container: container.Self, Type: request.Type, Recursive: request.Recursive}
	return c.own("ContainerView", &view.Self, view), nil
}

// contained is what a container view holds now.
func (v *vcenter) contained(view *mo.ContainerView) []reference {
	list := v.children
	if view.Recursive {
		list = v.descendants
	}
	return slices.DeleteFunc(list(view.Container), func(ref reference) bool {
		return len(view.Type) > 0 && !slices.ContainsFunc(view.Type, func(kind string) bool { return isA(ref.Type, kind) })
	})
}

func (c *call) addToView(view *mo.ListView, refs []reference) (missing []reference) {
	listed := map[reference]bool{}
	for _, ref := range view.View {
		listed[ref] = true
	}
	for _, ref := range refs {
		if c.object(ref) == nil {
			missing = append(missing, ref)
		} else if !listed[ref] {
			view.View, listed[ref] = append(view.View, ref), true
		}
	}
	return missing
}
