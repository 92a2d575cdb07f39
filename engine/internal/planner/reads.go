package planner

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Survey says what to read first from a site: every object of each kind that can matter, with the
// fields that identify it. Details then asks for more of the few that do matter.
func Survey(files *spec.Files, siteName string, schema *spec.Schema, options Options) []backends.Selection {
	required, rivals := live.KindSet{}, live.KindSet{}
	job, used := jobFor(options), fieldsInUse(files, siteName)
	mayDelete := job.deletes
	for kind, fields := range used {
		required.Add(schema, kind.Name)
		for name := range fields {
			required.AddTargets(schema, kind.Field(name))
			mayDelete = mayDelete || kind.Field(name).Type == spec.Children
		}
		for _, need := range kind.Needs {
			required.Add(schema, need.Kind)
		}
		for _, other := range schema.Kinds {
			switch {
			case !mayHoldClaimsOf(other, kind, fields, schema):
			case other.OnDemand: // a backend need not read such a kind if it is optional
				required.Add(schema, other.Name)
			default:
				rivals.Add(schema, other.Name)
			}
		}
	}
	for _, pattern := range slices.Concat(options.Only, options.created) {
		if (pattern.Backend == "" || pattern.Backend == schema.Name) && schema.Kind(pattern.Kind) != nil {
			required.Add(schema, pattern.Kind)
		}
	}
	optional := rivals
	for _, kind := range schema.Kinds {
		mayBeOrphaned := files.Inventory != "" && kind.MarkerLimit > 0
		if (mayBeOrphaned || mayDelete) && (!kind.OnDemand || options.Prune || options.Unowned) {
			optional.Add(schema, kind.Name)
		}
	}
	var selections []backends.Selection
	for _, kind := range schema.Kinds {
		if !required[kind.Name] && !optional[kind.Name] {
			continue
		}
		selection := backends.Selection{Kind: kind.Name, Fields: live.SurveyFields(schema, kind), Optional: !required[kind.Name]}
		if job.compares && used[kind] != nil {
			selection.Forecast = backends.Forecast{Objects: countDocuments(files, siteName, kind), Fields: comparedFields(schema, kind, used[kind], nil)}
		}
		selections = append(selections, selection)
	}
	return selections
}

func countDocuments(files *spec.Files, siteName string, kind *spec.Kind) (count int) {
	for _, doc := range files.Documents {
		if doc.Site == siteName && doc.Kind == kind {
			count++
		}
	}
	return count
}

// comparedFields lists what is read of an object that has a document.
func comparedFields(schema *spec.Schema, kind *spec.Kind, used map[string]bool, referring []string) []string {
	return detailFields(schema, kind, slices.Collect(maps.Keys(used)), referring)
}

// mayHoldClaimsOf reports whether objects of one kind can hold what documents of another take, or provide, in those fields.
func mayHoldClaimsOf(holder, declared *spec.Kind, fields map[string]bool, schema *spec.Schema) bool {
	supports := slices.ContainsFunc(change.SupportFields(schema, declared), func(name string) bool { return fields[name] })
	return slices.ContainsFunc(holder.Claims, func(held spec.Claim) bool {
		return supports && held.RestsOn != nil || slices.ContainsFunc(declared.Claims, func(taken spec.Claim) bool {
			top, _, _ := strings.Cut(taken.Field, ".")
			// Every document has a name, and guests are too many to read only for that.
			return taken.Name == held.Name && fields[top] && (top != spec.NameField || holder.Guest == nil)
		})
	})
}

func fieldsInUse(files *spec.Files, siteName string) map[*spec.Kind]map[string]bool {
	used := map[*spec.Kind]map[string]bool{}
	for _, doc := range files.Documents {
		if doc.Site != siteName {
			continue
		}
		if used[doc.Kind] == nil {
			used[doc.Kind] = map[string]bool{}
		}
		for i := range doc.Kind.Fields {
			field := &doc.Kind.Fields[i]
			if doc.Spec.Has(field.Name) || len(doc.Absent[field.Name]) > 0 || field.Type == spec.Children && doc.Ownership[field.Name] == spec.Exclusive {
				used[doc.Kind][field.Name] = true
			}
		}
	}
	return used
}

// Details says what a plan needs to know beyond the survey, as rounds of reads in which no kind repeats.
// It leaves out the objects in done, and adds to done those that it asks for.
func Details(files *spec.Files, inventory *live.Site, options Options, done map[spec.Ref]bool) [][]backends.Selection {
	if !inventory.HasPartial() {
		return nil
	}
	job, draft := jobFor(options), bind.Preview(files, inventory, options.Replace, options.created)
	b := draft.Bindings
	deletions, _ := job.deletions(b) // its faults will be found again, by planning
	deletedKinds := map[string]bool{}
	for o := range deletions {
		deletedKinds[o.Ref.Kind] = true
	}
	used, templates := fieldsInUse(files, inventory.Name), templatesOf(b)
	mayGoElsewhere := func(o *bind.Object) bool {
		return job.deletes && len(files.Sites) > 1 && o.Live.SharedID != "" && o.IsOrphan()
	}
	var whole, declared, referring []backends.Selection
	for _, kind := range b.Schema.Kinds {
		referrers := referringFields(b.Schema, kind, deletedKinds)
		all := backends.Selection{Kind: kind.Name}
		some := backends.Selection{Kind: kind.Name, Fields: comparedFields(b.Schema, kind, used[kind], referrers)}
		few := backends.Selection{Kind: kind.Name, Fields: detailFields(b.Schema, kind, nil, referrers)}
		forecastSuffices := slices.Equal(some.Fields, comparedFields(b.Schema, kind, used[kind], nil))
		for _, o := range b.Existing {
			var selection *backends.Selection
			switch {
			case o.Kind != kind || done[o.Ref]:
				continue
			case o.Live.ContentsLeftOut && (deletions[o].IsDeleted() || mayGoElsewhere(o)):
				selection = &all
			case !o.Live.Partial:
				continue
			case deletions[o].IsDeleted(), job.compares && (templates[o.Ref] || o.IsInterrupted() || o.Owed() != nil):
				selection = &all
			case o.Intent != nil && job.compares:
				selection = &some
			case len(referrers) > 0:
				selection = &few
			default:
				continue
			}
			if done[o.Ref] = true; selection == &all || !o.Live.AsForecast || !forecastSuffices {
				selection.IDs = append(selection.IDs, o.Ref.ID)
			}
		}
		whole, declared, referring = append(whole, all), append(declared, some), append(referring, few)
	}
	var rounds [][]backends.Selection
	for _, round := range [][]backends.Selection{whole, declared, referring} {
		if round = slices.DeleteFunc(round, func(s backends.Selection) bool { return s.IDs == nil }); len(round) > 0 {
			rounds = append(rounds, round)
		}
	}
	if len(rounds) == 0 && job.compares && !done[holdersRead] {
		done[holdersRead] = true
		return holderRounds(draft)
	}
	return rounds
}

// holdersRead stands, among the objects that are done, for the holders of claims.
var holdersRead = spec.Ref{Name: "holders"}

// holderRounds asks who holds the claims that the documents take. It needs the declared objects to have been read.
func holderRounds(draft *bind.Draft) [][]backends.Selection {
	b := draft.Bindings
	if !slices.ContainsFunc(b.Schema.Kinds, func(kind *spec.Kind) bool { return len(kind.Claims) > 0 }) {
		return nil
	}
	draft.Resolve(change.ClaimFields(b.Schema))
	wanted := change.HoldersToRead(b)
	var round []backends.Selection
	for _, kind := range b.Schema.Kinds {
		selection := backends.Selection{Kind: kind.Name, Fields: detailFields(b.Schema, kind, nil, wanted[kind])}
		if len(selection.Fields) == len(live.SurveyFields(b.Schema, kind)) {
			continue
		}
		for _, o := range b.Existing {
			if o.Kind == kind && o.Live.Partial && !o.Live.External {
				selection.IDs = append(selection.IDs, o.Ref.ID)
			}
		}
		if selection.IDs != nil {
			round = append(round, selection)
		}
	}
	if round == nil {
		return nil
	}
	return [][]backends.Selection{round}
}

// templatesOf returns the objects that new ones inherit parts from, which is all that a preview resolves.
func templatesOf(b *bind.Bindings) map[spec.Ref]bool {
	found := map[spec.Ref]bool{}
	for _, o := range b.Declared {
		values.EachReference(o.Kind, o.Intent.Values, func(_, _ *spec.Field, ref spec.Ref) { found[ref] = true })
	}
	return found
}

// referringFields lists the fields, beyond the survey's, through which a kind can block a delete.
func referringFields(schema *spec.Schema, kind *spec.Kind, deletedKinds map[string]bool) []string {
	surveyed := live.SurveyFields(schema, kind)
	var names []string
	for i := range kind.Fields {
		top := &kind.Fields[i]
		if top.IsLink() || top.Type == spec.Children || top.Has(spec.CreateOnly) || slices.Contains(surveyed, top.Name) {
			continue
		}
		values.EachField(top, func(field *spec.Field) {
			if !field.Has(spec.Weak) && slices.ContainsFunc(field.To, func(to string) bool { return deletedKinds[to] }) {
				names = append(names, top.Name)
			}
		})
	}
	return names
}

func detailFields(schema *spec.Schema, kind *spec.Kind, declared, referring []string) []string {
	names := slices.Concat(live.SurveyFields(schema, kind), declared, referring)
	for _, name := range declared {
		field := kind.Field(name)
		values.EachField(field, func(inner *spec.Field) { names = append(names, inner.Within...) })
		if field.Take != nil {
			names = append(names, field.Take.Into)
		}
		if through, _, _ := strings.Cut(field.SharedWith, "."); through != "" {
			names = append(names, through)
		}
	}
	if kind.Guest != nil && len(declared) > 0 {
		names = append(names, kind.Guest.Power)
	}
	for _, need := range kind.Needs {
		if through, _, _ := strings.Cut(need.Via, "."); len(declared) > 0 { // any update is ordered by it
			names = append(names, through)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return kind.Field(name) == nil })
}
