package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

const (
	globCharacters = `*?\`
	idPrefix       = "id:"
)

// Pattern selects objects of one kind.
type Pattern struct {
	Backend string // empty means any
	Kind    string
	Name    string // a glob, or id:VALUE; empty means all
	Site    string // empty means any
}

// ParsePattern reads [BACKEND/]Kind[/glob] or [BACKEND/]Kind/id:VALUE. The kind may be in any case, in the plural or a short name.
func ParsePattern(text string, schemas []*spec.Schema) (Pattern, error) {
	var pattern Pattern
	word, rest, hasName := strings.Cut(text, "/")
	if i := slices.IndexFunc(schemas, func(s *spec.Schema) bool { return strings.EqualFold(s.Name, word) }); i >= 0 && hasName {
		pattern.Backend, schemas = schemas[i].Name, schemas[i:i+1]
		word, rest, hasName = strings.Cut(rest, "/")
	}
	if hasName && rest == "" {
		return pattern, fmt.Errorf("%q has no name after the slash: write Kind, Kind/name or 'Kind/*'", text)
	}
	pattern.Name = rest
	var known, found []string
	ambiguous := false
	for _, schema := range schemas {
		for _, kind := range schema.Kinds {
			known = append(known, kind.Name)
			if answersTo(kind, word) {
				ambiguous = ambiguous || len(found) > 0 && kind.Name != pattern.Kind
				pattern.Kind, found = kind.Name, append(found, schema.Name+"/"+kind.Name)
			}
		}
	}
	switch {
	case ambiguous:
		return pattern, fmt.Errorf("%q could be %s: write one of those", word, strings.Join(found, " or "))
	case len(found) > 0:
		return pattern, nil
	}
	if near := spec.Suggest(word, known); near != "" {
		return pattern, fmt.Errorf("unknown kind %q: did you mean %s?", word, near)
	}
	slices.Sort(known)
	return pattern, fmt.Errorf("unknown kind %q: name an object as Kind/name; the kinds are %s", word, strings.Join(slices.Compact(known), ", "))
}

// ParseSitePattern also takes a site's name where ParsePattern takes a backend's, unless that word is a kind or a backend too.
func ParseSitePattern(text string, schemas []*spec.Schema, sites []spec.Site) (Pattern, error) {
	pattern, err := ParsePattern(text, schemas)
	for _, site := range sites {
		if rest, ok := strings.CutPrefix(text, site.Name+"/"); ok && err != nil {
			pattern, err = ParsePattern(site.Backend+"/"+rest, schemas)
			pattern.Site = site.Name
		}
	}
	return pattern, err
}

func answersTo(kind *spec.Kind, word string) bool {
	return slices.ContainsFunc(append([]string{kind.Name}, kind.ShortNames...), func(name string) bool {
		forms := []string{name, name + "s", name + "es", strings.TrimSuffix(name, "y") + "ies"}
		return slices.ContainsFunc(forms, func(form string) bool { return strings.EqualFold(form, word) })
	})
}

// Matches reports whether the pattern selects an object.
func (p Pattern) Matches(backend, kind, name string) bool {
	return p.Kind == kind && (p.Backend == "" || p.Backend == backend) && (p.Name == "" || MatchGlob(p.Name, name))
}

// MatchesObject is Matches for an object whose site and ID are known too.
func (p Pattern) MatchesObject(site, backend, kind, name, id string) bool {
	if p.Site != "" && p.Site != site {
		return false
	}
	if wanted, byID := strings.CutPrefix(p.Name, idPrefix); byID && id != "" {
		return wanted == id && Pattern{Backend: p.Backend, Kind: p.Kind}.Matches(backend, kind, name)
	}
	return p.Matches(backend, kind, name)
}

// ByID reports whether a pattern names an object by its ID.
func ByID(p Pattern) bool { return strings.HasPrefix(p.Name, idPrefix) }

// NamesOne reports whether a pattern is meant for one object: it has a name, and no wildcard in it.
func NamesOne(p Pattern) bool {
	unquoted := strings.NewReplacer(`\\`, "", `\*`, "", `\?`, "").Replace(p.Name)
	return ByID(p) || p.Name != "" && !strings.ContainsAny(unquoted, "*?")
}

func (p Pattern) String() string {
	return strings.Trim(cmp.Or(p.Site, p.Backend)+"/"+p.Kind+"/"+p.Name, "/")
}

// MatchGlob matches text against a pattern in which * is any run of characters, ? is one, and \ quotes the next.
// path.Match will not do: its * stops at a slash, which both Kind/name and names contain.
func MatchGlob(pattern, text string) bool {
	glob, runes := []rune(pattern), []rune(text)
	g, t, starG, starT := 0, 0, -1, 0
	for t < len(runes) {
		switch {
		case g < len(glob) && glob[g] == '*':
			g++
			starG, starT = g, t
		case g+1 < len(glob) && glob[g] == '\\' && glob[g+1] == runes[t]:
			g, t = g+2, t+1
		case g < len(glob) && glob[g] != '\\' && (glob[g] == '?' || glob[g] == runes[t]):
			g, t = g+1, t+1
		case starG >= 0:
			starT++
			g, t = starG, starT
		default:
			return false
		}
	}
	return strings.Trim(string(glob[g:]), "*") == ""
}

// QuoteGlob returns the pattern that matches only the text.
func QuoteGlob(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strings.ContainsRune(globCharacters, r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
