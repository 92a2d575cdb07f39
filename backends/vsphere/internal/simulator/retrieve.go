package simulator

import (
	"math"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleRetrieval() {
	returning(v, (*call).retrieve)
	returning(v, (*call).retrieveUnpaged)
	returning(v, (*call).continueRetrieval)
	handle(v, func(c *call, _ *mo.PropertyCollector, request *types.CancelRetrievePropertiesEx) error {
		delete(c.session.pages, request.Token)
		return nil
	})
}

// selected is an object that a filter has reached, with the properties wanted of it.
type selected struct {
	ref   reference
	paths []string
}

// retrieval is what is left of a paged read. Each page is read when it is asked for.
type retrieval struct {
	objects  []selected
	pageSize int
}

func pageSize(asked int32, limit int) int {
	if asked > 0 {
		return min(int(asked), limit)
	}
	return limit
}

func (c *call) retrieve(_ *mo.PropertyCollector, request *types.RetrievePropertiesEx) (*types.RetrieveResult, error) {
	objects, err := c.selectAll(request.SpecSet)
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	if c.session == nil {
		return c.page(retrieval{objects, math.MaxInt}), nil
	}
	return c.page(retrieval{objects, pageSize(request.Options.MaxObjects, c.options.PageSize)}), nil
}

func (c *call) retrieveUnpaged(_ *mo.PropertyCollector, request *types.RetrieveProperties) ([]types.ObjectContent, error) {
	objects, err := c.selectAll(request.SpecSet)
	return c.page(retrieval{objects, math.MaxInt}).Objects, err
}

func (c *call) continueRetrieval(_ *mo.PropertyCollector, request *types.ContinueRetrievePropertiesEx) (*types.RetrieveResult, error) {
	rest, known := c.session.pages[request.Token]
	if !known {
		return nil, invalidArgument("token")
	}
	delete(c.session.pages, request.Token)
	return c.page(rest), nil
}

func (c *call) page(r retrieval) *types.RetrieveResult {
	result := &types.RetrieveResult{}
	for ; len(r.objects) > 0 && len(result.Objects) < r.pageSize; r.objects = r.objects[1:] {
		if object := c.object(r.objects[0].ref); object != nil {
			result.Objects = append(result.Objects, c.read(object, r.objects[0].paths))
		}
	}
	if len(r.objects) > 0 {
		result.Token = c.nextVersion()
		c.session.pages[result.Token] = r
	}
	return result
}

func (c *call) selectAll(specs []types.PropertyFilterSpec) ([]selected, error) {
	c.finishShutdowns()
	var objects []selected
	for _, spec := range specs {
		if err := c.checkFilter(spec); err != nil {
			return nil, err
		}
		objects = append(objects, c.selectObjects(spec)...)
	}
	return objects, nil
}

func (c *call) checkFilter(spec types.PropertyFilterSpec) error {
	if len(spec.PropSet) == 0 || len(spec.ObjectSet) == 0 {
		return refuse(&types.InvalidRequest{}, "A filter needs both propSet and objectSet.")
	}
	for _, properties := range spec.PropSet {
		if managedType(properties.Type) == nil {
			return invalidArgument("propSet.type")
		}
		for _, path := range properties.PathSet {
			if err := c.checkPath(properties.Type, path); err != nil {
				return err
			}
		}
	}
	for _, start := range spec.ObjectSet {
		switch missing := c.object(start.Obj) == nil; {
		case c.session == nil && (missing || len(start.SelectSet) > 0):
			return notAuthenticated(start.Obj)
		case missing && !isTrue(spec.ReportMissingObjectsInResults):
			return objectNotFound(start.Obj)
		}
	}
	return nil
}

func (c *call) selectObjects(spec types.PropertyFilterSpec) []selected {
	walk := traversal{call: c, named: map[string]*types.TraversalSpec{}, followed: map[step]bool{}}
	for _, start := range spec.ObjectSet {
		walk.learnNames(start.SelectSet)
	}
	for _, start := range spec.ObjectSet {
		walk.visit(start.Obj, isTrue(start.Skip), start.SelectSet)
	}
	var objects []selected
	seen, pathsByType := map[reference]bool{}, map[string][]string{}
	for _, ref := range walk.reached {
		paths, known := pathsByType[ref.Type]
		if !known {
			paths = wantedPaths(spec.PropSet, ref.Type)
			pathsByType[ref.Type] = paths
		}
		if paths != nil && !seen[ref] {
			seen[ref] = true
			objects = append(objects, selected{ref, paths})
		}
	}
	return objects
}

// wantedPaths is nil if no spec applies to the type, and empty if only the reference is wanted.
func wantedPaths(specs []types.PropertySpec, kind string) []string {
	var paths []string
	for _, spec := range specs {
		if !isA(kind, spec.Type) {
			continue
		}
		if isTrue(spec.All) {
			spec.PathSet = allProperties(spec.Type)
		}
		paths = append(append([]string{}, paths...), spec.PathSet...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

type traversal struct {
	*call
	named    map[string]*types.TraversalSpec
	followed map[step]bool
	reached  []reference
}

type step struct {
	from reference
	spec *types.TraversalSpec
}

func (t *traversal) learnNames(selections []types.BaseSelectionSpec) {
	for _, selection := range selections {
		if spec, ok := selection.(*types.TraversalSpec); ok {
			t.named[spec.Name] = spec
			t.learnNames(spec.SelectSet)
		}
	}
}

func (t *traversal) visit(ref reference, skip bool, selections []types.BaseSelectionSpec) {
	object := t.object(ref)
	if object == nil {
		return
	}
	ref = object.Reference()
	if !skip {
		t.reached = append(t.reached, ref)
	}
	for _, selection := range selections {
		spec, ok := selection.(*types.TraversalSpec)
		if !ok {
			spec = t.named[selection.GetSelectionSpec().Name]
		}
		if spec == nil || !isA(ref.Type, spec.Type) || t.followed[step{ref, spec}] {
			continue
		}
		t.followed[step{ref, spec}] = true
		switch value := readProperty(t.properties(object), spec.Path).(type) {
		case reference:
			t.visit(value, isTrue(spec.Skip), spec.SelectSet)
		case types.ArrayOfManagedObjectReference:
			for _, next := range value.ManagedObjectReference {
				t.visit(next, isTrue(spec.Skip), spec.SelectSet)
			}
		}
	}
}
