package change

import (
	"maps"
	"strings"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// objectPlanner plans the creates, adoptions, updates and retirements.
type objectPlanner struct {
	set    *Set
	b      *bind.Bindings
	report *diag.Report
	adopt  bool

	handoversFrom map[*Object][]Handover
}

func planObjects(s *Set, report *diag.Report, adopt bool) {
	p := &objectPlanner{set: s, b: s.Bindings, report: report, adopt: adopt, handoversFrom: map[*Object][]Handover{}}
	var created []*bind.Object // and not in another's place
	for _, o := range s.Declared {
		switch {
		case !o.IsNew():
			p.planUpdate(o)
		case o.Predecessor != nil:
			p.planCreate(o)
		default:
			p.planCreate(o)
			created = append(created, o.Object)
		}
	}
	planClaims(s, report)
	for _, handover := range s.Handovers {
		p.handoversFrom[handover.From] = append(p.handoversFrom[handover.From], handover)
	}
	for _, o := range s.Declared {
		if o.Predecessor != nil {
			p.planRetirement(s.Of(o.Predecessor), o)
		}
	}
	p.warnOfOwed()
	warnOfLookAlikes(p.b, created, report)
	checkNoneUnreadable(p.b, created, report)
	if !adopt { // which warns of each object
		warnOfRenamedInventory(p.b, report)
	}
}

func (p *objectPlanner) planCreate(o *Object) {
	want := o.Intent.Values
	o.final = values.WithDefaults(o.Kind.Fields, want)
	p.checkCreatable(o)
	p.refuseMissingSecrets(o, want)

	task := &plan.CreateTask{Values: maps.Clone(o.final), Goal: goalOf(o.Object), Namesakes: p.namesakeIDs(o)}
	later := diff.Goal{Kind: o.Kind, Values: spec.Values{}, Ownership: task.Goal.Ownership}
	for i := range o.Kind.Fields {
		field := &o.Kind.Fields[i]
		if field.IsLink() {
			delete(task.Values, field.Name) // planning the links adds those that a create takes
		} else if mustWait(field, want[field.Name]) {
			later.Values[field.Name] = want[field.Name]
			delete(task.Values, field.Name)
			delete(task.Goal.Values, field.Name)
		}
	}

	if o.Predecessor != nil {
		task.Predecessor = o.Predecessor.Ref
	}
	o.Create = p.set.add(o, task)
	o.Create.show(diff.Describe(o.Kind, task.Values, p.b.Label), p.b.Label)
	inherited := diff.Inherited(task.Goal, p.inherit(o, task.Goal), p.b.Label)
	o.Create.show(inherited.Changes, p.b.Label)
	task.Dropped = inherited.Parts
	for name := range inherited.Values {
		keys := inherited.Values.Record(name)
		maps.Copy(keys, task.Values.Record(name))
		task.Values[name], o.final[name] = keys, keys
	}
	if o.isOurs() {
		task.Marker = newMarker(p.b.Inventory, o.Doc, p.report)
	}
	p.planFirstVersions(o, task)
	if len(later.Values) > 0 {
		o.Update = p.set.add(o, &plan.UpdateTask{Goal: later})
		o.Update.Reason = "these values need an object or a link that this run makes first"
		o.Update.waitFor(o.Create, Needed)
		o.Update.show(diff.Describe(o.Kind, later.Values, p.b.Label), p.b.Label)
	}
}

// inherit returns the parts that a new object gets from its template, and notes what it has with them.
func (p *objectPlanner) inherit(o *Object, goal diff.Goal) spec.Values {
	if o.withInherited = o.final; o.Kind.Inherit == nil {
		return nil
	}
	parts := o.Kind.Inherit(o.final, p.expected)
	if len(parts) > 0 {
		o.withInherited, o.undeclared = maps.Clone(o.final), spec.Values{}
		result := diff.Compare(goal, parts, p.b.Label)
		for name := range parts {
			if o.withInherited[name], o.undeclared[name] = result.Want[name], result.Undeclared[name]; !goal.Values.Has(name) && len(goal.Absent[name]) == 0 {
				o.undeclared[name] = parts[name]
			}
		}
	}
	return parts
}

// mustWait reports whether a new object gets a field only in a later update.
func mustWait(field *spec.Field, value any) bool {
	refersToNew := false
	if field.Has(spec.Deferrable) {
		values.EachRef(field, value, func(_ *spec.Field, ref spec.Ref) { refersToNew = refersToNew || values.Pending(ref) })
	}
	return refersToNew || field.Has(spec.AfterLinks) && !values.Empty(value)
}

// expected returns an object's fields as its document leaves them, whether or not that has been planned yet.
func (p *objectPlanner) expected(ref spec.Ref) spec.Values {
	switch o := p.b.At(ref); {
	case o.IsNew():
		return values.WithDefaults(o.Kind.Fields, o.Intent.Values)
	case o.Intent != nil:
		return diff.Compare(goalOf(o), o.Live.Values, p.b.Label).Want
	default:
		return o.Live.Values
	}
}

func (p *objectPlanner) checkCreatable(o *Object) {
	missing, why := diff.Missing(o.Kind.Fields, o.final), "it does not exist"
	if o.Predecessor != nil {
		why = "--replace makes it anew"
	}
	switch {
	case len(missing) > 0:
		p.report.Refuse(o, "", "%s, and creating it needs %s", why, strings.Join(missing, ", "))
	case !o.isOurs() && live.IdentityFields(o.Kind, o.Doc.Spec) == nil:
		p.report.Refuse(o, "", "it has no name or marker to be found by, so every run would create another: add an Inventory document")
	case o.Kind.CheckCreate != nil:
		if err := o.Kind.CheckCreate(o.final); err != nil {
			p.report.Refuse(o, "", "%s, and it cannot be created: %v", why, err)
		}
	}
}

// namesakeIDs lists the objects that a search by name for this one might find in its place.
func (p *objectPlanner) namesakeIDs(o *Object) (ids []string) {
	if fields := live.IdentityFields(o.Kind, o.Doc.Spec); fields != nil {
		for _, other := range p.b.Like(o.Kind, o.final, fields) {
			ids = append(ids, other.Ref.ID)
		}
	}
	return ids
}
