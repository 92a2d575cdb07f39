package change

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/claim"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Say that the VM "a" has the address 10.0.0.5, and the documents give that to "b". If a's document moves it to another
// address, or it is deleted or replaced, that is a handover, and b waits for it. If a keeps the address, the plan fails.

// Handover is a claim that one object must give up before a step of another can run.
type Handover struct {
	claim.Holding
	From *Object
	To   *Step // takes it, or takes away what it rests on
}

// CanComeSooner reports whether the holder may give up the claim in a step of its own, as a swap needs. Where the platform
// would let both have it, the holder loses the part all the same: two running VMs must not have one MAC address.
func (h Handover) CanComeSooner() bool {
	if h.Unenforced {
		return h.InParts() && !h.From.IsDeleted() && h.From.Successor == nil
	}
	return h.Removable
}

// IsName reports whether the holder can give up the claim by being renamed.
func (h Handover) IsName() bool { return isFreeName(h.From.Kind, h.Rule) }

func isFreeName(kind *spec.Kind, rule *claim.Rule) bool {
	return rule.Field == spec.NameField && CanRename(kind)
}

// isLeftToUnique reports whether a name that o takes is one that Kind.Unique already keeps apart from that of another object.
func isLeftToUnique(o *Object, rule *claim.Rule, other *Object, theirs spec.Values) bool {
	return isFreeName(o.Kind, rule) && o.Kind.Unique && other.Kind == o.Kind && (other.IsNew() || !other.Live.External) &&
		o.Values().Text(spec.NameField) == theirs.Text(spec.NameField) && // Held may make two spellings one
		values.Tuple(o.Values(), o.Kind.Scope) == values.Tuple(theirs, o.Kind.Scope)
}

// holder is an object with one thing that it holds.
type holder struct {
	claim.Holding
	object *Object
}

// claimPlanner finds the handovers.
type claimPlanner struct {
	set    *Set
	report *diag.Report
	taken  map[string]*Object // by key
	live   []holder           // found on demand, as is byKey
	byKey  map[string][]holder
}

func planClaims(s *Set, report *diag.Report) {
	p := &claimPlanner{set: s, report: report, taken: map[string]*Object{}}
	for _, o := range s.Declared {
		if o.taking() != nil {
			for _, wanted := range s.newlyHeld(o) {
				p.planTaking(o, wanted)
			}
			p.refuseHeldTwice(o)
		}
	}
	p.keepSupports()
	p.warnOfStatedTwice()
}

// taking returns the step that gives an object its new values, or nil.
func (o *Object) taking() *Step {
	if o.IsNew() {
		return o.Create
	}
	return o.Update
}

func (s *Set) rulesOf(kind *spec.Kind) claim.Rules {
	rules, known := s.rules[kind]
	if !known {
		rules = claim.RulesOf(kind)
		s.rules[kind] = rules
	}
	return rules
}

// held lists what an object holds when it has these fields. Its document stands in for what the platform does not report.
func (s *Set) held(o *Object, record spec.Values) []claim.Holding {
	rules := s.rulesOf(o.Kind)
	for _, rule := range rules {
		if name := rule.Top.Name; rule.Top.Has(spec.CreateOnly) && o.Doc != nil && record[name] == nil && o.Doc.Spec[name] != nil {
			record = maps.Clone(record)
			record[name] = o.Doc.Spec[name]
			if next := o.Successor; next != nil && rule.Top.Type == spec.Reference {
				record[name] = next.Intent.Values[name] // a create-only reference is resolved only for a new object
			}
		}
	}
	return rules.Held(record, func(ref spec.Ref) spec.Values { return s.read(ref, (*Object).Values) })
}

// newlyHeld lists what a declared object comes to hold.
func (s *Set) newlyHeld(o *Object) []claim.Holding {
	if len(s.rulesOf(o.Kind)) == 0 {
		return nil
	}
	if o.IsNew() {
		return s.held(o, o.withInherited)
	}
	before := s.held(o, o.Live.Values)
	return slices.DeleteFunc(s.held(o, o.Values()), func(h claim.Holding) bool { return claim.Has(before, h.Key) || !isStated(o, h) })
}

// isStated tells a value that a document asks for from one that a part only had, as a NIC that moves had its old address.
func isStated(o *Object, h claim.Holding) bool {
	return !h.InParts() || slices.ContainsFunc(o.Intent.Values.Records(h.Top.Name), func(part spec.Values) bool {
		return values.Fingerprint(part[h.Leaf.Name]) == values.Fingerprint(h.Holder[h.Leaf.Name])
	})
}

func (p *claimPlanner) holders() []holder {
	if p.byKey == nil {
		p.byKey = map[string][]holder{}
		for _, o := range p.set.Existing {
			for _, h := range p.set.held(o, o.Live.Values) {
				if !o.Live.External || isFreeName(o.Kind, h.Rule) { // of an external object, only the name is sure to be read
					p.live, p.byKey[h.Key] = append(p.live, holder{h, o}), append(p.byKey[h.Key], holder{h, o})
				}
			}
		}
	}
	return p.live
}

func (p *claimPlanner) planTaking(o *Object, wanted claim.Holding) {
	what := p.set.describeClaim(o, wanted)
	if rival := p.taken[wanted.Key]; rival != nil && rival != o && !wanted.Unenforced && !isLeftToUnique(o, wanted.Rule, rival, rival.Values()) {
		p.report.Refuse(o, wanted.Top.Name, "it would have the same %s as %s at %s", what, rival, rival.Position(wanted.Top.Name))
	}
	p.taken[wanted.Key] = o
	if provider := p.providerOf(wanted); provider != nil && !wanted.RestsOn.Provides(provider.Live.Values, wanted.Value) {
		o.taking().waitFor(provider.Update, Needed)
	}
	p.holders()
	for _, h := range p.byKey[wanted.Key] {
		switch other := h.object; {
		case other == o, isLeftToUnique(o, wanted.Rule, other, other.Live.Values):
		case h.InParts() && losesData(other.Kind, h.Top, h.Holder) && p.frees(h):
			p.report.Refuse(o, wanted.Top.Name, "%s has the %s, and this plan would erase it there: first apply a document that keeps it", other.WithID(), what)
		case wanted.Unenforced && (p.set.isIdle(other, other.Live.Values, h.Rule) || p.set.isIdle(o, o.Values(), wanted.Rule)):
		case p.frees(h):
			p.set.Handovers = append(p.set.Handovers, Handover{h.Holding, other, o.taking()})
		case !wanted.Unenforced:
			p.report.Refuse(o, wanted.Top.Name, "%s already has the %s, and keeps it: choose another, or free it there first%s", other.WithID(), what, PruneAdvice(other))
		case !claim.Has(p.stated(other), wanted.Key): // two documents get a warning of their own
			p.report.Warn(o, wanted.Top.Name, "%s already has the %s, and keeps it, so that both will use it%s", other.WithID(), what, PruneAdvice(other))
		}
	}
}

// refuseHeldTwice catches two parts of one object with one claim, such as a new disk with the image of one that stays.
func (p *claimPlanner) refuseHeldTwice(o *Object) {
	record, had := o.withInherited, map[string]int{}
	if !o.IsNew() {
		record = o.Values()
		for _, h := range p.set.held(o, o.Live.Values) {
			had[h.Key]++
		}
	}
	has := map[string]int{}
	for _, h := range p.set.held(o, record) {
		if !h.InParts() || h.Unenforced || had[h.Key] == 0 && !isStated(o, h) {
			continue
		}
		if has[h.Key]++; has[h.Key] == max(had[h.Key], 1)+1 {
			p.report.Refuse(o, h.Top.Name, "it would have the %s twice: choose another, or remove the entry of %s that has it now", p.set.describeClaim(o, h), h.Top.Name)
		}
	}
}

// frees reports whether the plan ends a holding.
func (p *claimPlanner) frees(h holder) bool {
	return h.object.IsDeleted() || h.object.Successor != nil || !claim.Has(p.set.held(h.object, h.object.Values()), h.Key)
}

// providerOf returns the existing object that a holding rests on, if the plan changes what that provides.
func (p *claimPlanner) providerOf(h claim.Holding) *Object {
	if ref := h.Provider(); ref != (spec.Ref{}) && slices.ContainsFunc(fieldsOf(h.RestsOn), p.set.At(ref).Changes) {
		return p.set.At(ref)
	}
	return nil
}

// keepSupports has an address range stay until the addresses in it are freed.
func (p *claimPlanner) keepSupports() {
	if !slices.ContainsFunc(p.set.Declared, p.set.changesSupport) {
		return
	}
	for _, h := range p.holders() {
		provider := p.providerOf(h.Holding)
		switch {
		case provider == nil || provider.Update == nil:
		case !h.RestsOn.Provides(provider.Live.Values, h.Value) || h.RestsOn.Provides(provider.Values(), h.Value):
		case p.frees(h):
			p.set.Handovers = append(p.set.Handovers, Handover{h.Holding, h.object, provider.Update})
		default:
			field, verb := h.RestsOn.Field, "no longer provide"
			if unless := h.RestsOn.Unless; unless != "" && !h.RestsOn.Provides(withField(provider.Live.Values, unless, provider.Values()), h.Value) {
				field, verb = unless, "withhold"
			}
			p.report.Refuse(provider, field, "%s would %s the %s, which %s has and keeps: free it there first%s",
				field, verb, p.set.describeClaim(h.object, h.Holding), h.object.WithID(), PruneAdvice(h.object))
		}
	}
}

// withField returns a record with one field as another record has it.
func withField(record spec.Values, name string, from spec.Values) spec.Values {
	record = maps.Clone(record)
	record[name] = from[name]
	return record
}

func fieldsOf(support *spec.Support) []string {
	if support.Unless == "" {
		return []string{support.Field}
	}
	return []string{support.Field, support.Unless}
}

func (s *Set) changesSupport(o *Object) bool {
	return o.Diff != nil && len(o.Diff.Changes) > 0 && slices.ContainsFunc(SupportFields(s.Bindings.Schema, o.Kind), o.Changes)
}

// SupportFields lists the fields of a kind that claims rest on.
func SupportFields(schema *spec.Schema, provider *spec.Kind) (names []string) {
	for _, kind := range schema.Kinds {
		if !slices.ContainsFunc(kind.Claims, func(c spec.Claim) bool { return c.RestsOn != nil }) {
			continue
		}
		for _, rule := range claim.RulesOf(kind) {
			if rule.RestsOn != nil && slices.Contains(rule.Sibling(kind, rule.Within[0]).To, provider.Name) {
				names = append(names, fieldsOf(rule.RestsOn)...)
			}
		}
	}
	return names
}

// stated lists the unenforced claims that an object's document states.
func (p *claimPlanner) stated(o *Object) []claim.Holding {
	if o.Intent == nil || !slices.ContainsFunc(o.Kind.Claims, func(c spec.Claim) bool { return c.Unenforced }) {
		return nil
	}
	return slices.DeleteFunc(p.set.held(o, o.Intent.Values), func(h claim.Holding) bool { return !h.Unenforced })
}

// warnOfStatedTwice catches two documents with one static address, which no platform would refuse.
func (p *claimPlanner) warnOfStatedTwice() {
	first := map[string]*Object{}
	for _, o := range p.set.Declared {
		for _, h := range p.stated(o) {
			if other := first[h.Key]; other == nil {
				first[h.Key] = o
			} else if other != o {
				p.report.Warn(o, h.Top.Name, "%s at %s states the %s too. The platform will not refuse that: if they share a network, give one of them another",
					other, other.Position(h.Top.Name), p.set.describeClaim(o, h))
			}
		}
	}
}

// describeClaim names a holding in words that follow "the": "address 10.0.0.5 (network lan)".
func (s *Set) describeClaim(o *Object, h claim.Holding) string {
	name := values.Namer(s.Bindings.Label)
	text := h.Name + " " + name.Text(&spec.Field{}, h.Value)
	if _, secret := h.Holder[h.Leaf.Name].(spec.Secret); secret {
		text = h.Name + " in " + h.Field
	} else if h.Field == spec.NameField { // Held may add the place in which it is unique
		text = h.Name + " " + name.Text(&spec.Field{}, h.Holder[spec.NameField])
	}
	var scope []string
	for _, within := range h.Within {
		scope = append(scope, within+" "+name.Text(h.Sibling(o.Kind, within), h.Scope[within]))
	}
	if len(scope) > 0 {
		text += " (" + values.Enumerate(scope) + ")"
	}
	return text
}

// PruneAdvice says how to be rid of an object that is in the way, if it is an orphan.
func PruneAdvice(o *Object) string {
	if o.IsOrphan() {
		return " (it is an orphan, which --prune deletes)"
	}
	return ""
}
