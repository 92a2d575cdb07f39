package change

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// named is a key or a name, within its kind.
type named struct{ kind, name string }

// spares are the live objects that no document has, and that a new one could have been meant for.
type spares struct {
	orphanKeys map[string][]string      // by kind
	copies     map[named][]*bind.Object // by the key in their marker
	unowned    map[named][]*bind.Object // by plainName
}

func findSpares(b *bind.Bindings, kinds map[string]int) spares {
	s := spares{map[string][]string{}, map[named][]*bind.Object{}, map[named][]*bind.Object{}}
	for _, o := range b.Existing {
		kind, key := o.Ref.Kind, o.Marker.Key
		switch {
		case kinds[kind] == 0, o.Doc != nil, o.Live.External, o.OffLimits() != "", o.Status == marker.Foreign:
		case o.Status == marker.Owned:
			// Advise only what renamedFrom would accept.
			if o.IsOrphan() && o.Live.PrunedBy == "" && b.WithKey(kind, key) == nil && len(b.MarkedAs(kind, key)) == 1 && key != retiredPrefix+o.Ref.ID {
				s.orphanKeys[kind] = append(s.orphanKeys[kind], key)
			}
		default:
			if o.Status == marker.Copy && o.Marker.Inventory == b.Inventory && o.Marker.Kind == kind {
				s.copies[named{kind, key}] = append(s.copies[named{kind, key}], o)
			}
			for _, name := range slices.Compact([]string{plainName(o.LiveName()), plainName(withoutCopyWords(o.LiveName()))}) {
				if name != "" {
					s.unowned[named{kind, name}] = append(s.unowned[named{kind, name}], o)
				}
			}
		}
	}
	return s
}

// warnOfLookAlikes catches a create that was meant as a rename, a move or a restore.
func warnOfLookAlikes(b *bind.Bindings, created []*bind.Object, report *diag.Report) {
	count := map[string]int{}
	for _, o := range created {
		count[o.Ref.Kind]++
	}
	spare := findSpares(b, count)
	for _, o := range created {
		kind := o.Ref.Kind
		switch keys := spare.orphanKeys[kind]; {
		case len(keys) == 1 && count[kind] == 1:
			report.Warn(o, "", "it is new, but may be the orphan %s. If so, add metadata.renamedFrom: %s", keys[0], keys[0])
		case len(keys) > 0:
			report.Warn(o, "", "it is new, but may be an orphan: %s. If so, set metadata.renamedFrom to that one's key", values.Enumerate(keys))
		}
		if copies := slices.Concat(spare.copies[named{kind, o.Doc.Name}], spare.copies[named{kind, o.Doc.RenamedFrom}]); len(copies) > 0 {
			report.Warn(o, "", "it will be created anew: its object has gone, but there is a copy of it, %s. If that is the object restored, set metadata.id to %s and run with --adopt",
				describeFew(b, copies), chosenID(copies))
		} else if len(spare.unowned) == 0 {
			continue
		} else if alike := spare.unowned[named{kind, plainName(o.Doc.Spec.Text(spec.NameField))}]; len(alike) > 0 {
			report.Warn(o, "", "it will be created, although %s has the same name or one like it. To use that one instead, set metadata.id to %s", describeFew(b, alike), chosenID(alike))
		}
	}
}

// describeFew keeps a warning short where thousands of objects look alike.
func describeFew(b *bind.Bindings, objects []*bind.Object) string {
	const most = 3
	if len(objects) <= most {
		return b.Describe(objects...)
	}
	return b.Describe(objects[:most]...) + " and " + strconv.Itoa(len(objects)-most) + " more"
}

func chosenID(objects []*bind.Object) string {
	if len(objects) > 1 {
		return "its ID"
	}
	return strconv.Quote(objects[0].Ref.ID)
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

// warnOfRenamedInventory catches files whose objects carry their keys under another inventory's name.
func warnOfRenamedInventory(b *bind.Bindings, report *diag.Report) {
	counts, existing := map[string]int{}, 0
	for _, o := range b.Declared {
		if !o.IsNew() && b.CanMark(o.Kind) && !o.Live.Builtin {
			existing++
			if o.Status == marker.Foreign && o.Marker.Key == o.Doc.Name {
				counts[o.Marker.Inventory]++
			}
		}
	}
	for _, other := range slices.Sorted(maps.Keys(counts)) {
		if counts[other]*2 > existing { // files may well declare a few of another inventory's objects
			report.WarnOfSite(b.Site.Name, "inventory %s owns %d of the objects that these files declare on site %s, under the same keys. "+
				"If the Inventory was renamed, run invctl release with the name %s, and then invctl apply --adopt with the new name. "+
				"If you only refer to those objects, remove their documents", other, counts[other], b.Site.Name, other)
		}
	}
}
