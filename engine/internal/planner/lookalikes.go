package planner

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

const (
	retiredPrefix = "retired-"
	// mostNamed keeps a warning short where thousands of objects look alike.
	mostNamed = 3
)

// warnOfLookAlikes catches a create that was meant as a rename, a move or a restore.
func (s *site) warnOfLookAlikes(created []*object) {
	if len(created) == 0 {
		return
	}
	orphans, copies, alike := map[string][]string{}, map[named][]*object{}, map[named][]*object{}
	for _, o := range s.existing {
		key := named{o.ref.Kind, o.marker.Key}
		switch {
		case o.document() != nil, o.live.External, o.offLimits() != "", o.standing == marker.Foreign:
		case o.standing == marker.Owned:
			// Advise only what renamedFrom would accept.
			if o.isOrphan() && o.live.PrunedBy == "" && s.byKey[key] == nil && len(s.owned[key]) == 1 && o.marker.Key != retiredPrefix+o.ref.ID {
				orphans[o.ref.Kind] = append(orphans[o.ref.Kind], o.marker.Key)
			}
		default:
			if o.standing == marker.Copy && o.marker.Inventory == s.files.Inventory && o.marker.Kind == o.ref.Kind {
				copies[key] = append(copies[key], o)
			}
			for _, name := range slices.Compact([]string{plainName(o.liveName()), plainName(withoutCopyWords(o.liveName()))}) {
				alike[named{o.ref.Kind, name}] = append(alike[named{o.ref.Kind, name}], o)
			}
		}
	}
	count := map[string]int{}
	for _, o := range created {
		count[o.ref.Kind]++
	}
	for _, o := range created {
		switch keys := orphans[o.ref.Kind]; {
		case len(keys) == 1 && count[o.ref.Kind] == 1:
			s.warn(o, "", "is new, but may be the orphan %s. If so, add metadata.renamedFrom: %s", keys[0], keys[0])
		case len(keys) > 0:
			s.warn(o, "", "is new, but may be an orphan: %s. If so, set metadata.renamedFrom to that one's key", values.Enumerate(keys))
		}
		name := o.final.Text(spec.NameField)
		if restored := slices.Concat(copies[named{o.ref.Kind, o.label()}], copies[named{o.ref.Kind, o.document().RenamedFrom}]); len(restored) > 0 {
			s.warn(o, "", "will be created anew: its object has gone, but there is a copy of it, %s. If that is the object restored, set metadata.id to %s and run with --adopt",
				s.locateFew(restored), chosenID(restored))
		} else if others := alike[named{o.ref.Kind, plainName(name)}]; len(others) > 0 && plainName(name) != "" {
			s.warn(o, "", "will be created, although %s has the same name or one like it. To use that one instead, set metadata.id to %s", s.locateFew(others), chosenID(others))
		}
	}
}

func (s *site) locateFew(objects []*object) string {
	if len(objects) <= mostNamed {
		return s.locate(objects)
	}
	return s.locate(objects[:mostNamed]) + " and " + strconv.Itoa(len(objects)-mostNamed) + " more"
}

func chosenID(objects []*object) string {
	if len(objects) > 1 {
		return "its ID"
	}
	return strconv.Quote(objects[0].ref.ID)
}

var (
	domain    = regexp.MustCompile(`(\.\pL[\pL\d-]*){2,}$`)
	nameWords = regexp.MustCompile(`\pL+|[1-9]\d*|0+\b`)
	copyWords = regexp.MustCompile(`(?i)^(copy|clone) of |\s*[(\[].*$|[-_. ]+(restored?|recovered|recovery|copy|clone|replica|backup|bak|old|orig|original)([-_. \d].*)?$`)
)

// plainName is the same for names that a person reads as one: web-01, WEB_1 and web1.example.com.
func plainName(name string) string {
	return strings.Join(nameWords.FindAllString(strings.ToLower(domain.ReplaceAllString(name, "")), -1), " ")
}

// withoutCopyWords takes off what backup products and people add to a copy's name: "db_restored_0412", "db (1)", "Copy of db".
func withoutCopyWords(name string) string { return copyWords.ReplaceAllString(name, "") }

// warnOfRenamedInventory catches files whose objects all carry their keys under another inventory's name.
func (s *site) warnOfRenamedInventory() {
	if s.files.Inventory == "" || s.options.Adopt || len(s.owned) > 0 {
		return
	}
	counts, existing := map[string]int{}, 0
	for _, d := range s.declarations {
		if o := d.object; !o.isNew() && s.canMark(o.kind) && !o.live.Builtin {
			existing++
			if o.standing == marker.Foreign && o.marker.Key == d.doc.Name {
				counts[o.marker.Inventory]++
			}
		}
	}
	for _, other := range slices.Sorted(maps.Keys(counts)) {
		if counts[other]*2 <= existing { // files may well declare a few of another inventory's objects
			continue
		}
		s.warnOfSite("inventory %s owns nothing on site %s, and inventory %s owns %d of the objects that it declares, under the same keys. "+
			"If the Inventory was renamed, run invctl release with the name %s, and then invctl apply --adopt with the new name",
			s.files.Inventory, s.live.Name, other, counts[other], other)
	}
}

func (s *site) warnOfSite(format string, args ...any) {
	s.plan.Warnings = append(s.plan.Warnings, plan.Warning{Site: s.live.Name, Message: fmt.Sprintf(format, args...)})
}
