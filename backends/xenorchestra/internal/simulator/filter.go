package simulator

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// predicate tests a cache entry, or a decoded value inside one.
type predicate func(value any) bool

func (w *world) getAllObjects(r request) (any, error) {
	matches := func(value any) bool { return contains(value, r.args["filter"]) }
	switch filter := r.args["filter"].(type) {
	case nil:
		matches = func(any) bool { return true }
	case string:
		var err error
		if matches, err = parseFilter(filter); err != nil {
			return nil, err
		}
	}
	candidates := w.cache
	if id := r.object("filter").text("id"); id != "" {
		candidates = map[string]*entry{id: w.cache[id]} // polling by ID must stay cheap in a large inventory
	}
	var found []*entry
	limit := int(valueOr(r.args, "limit", 0.0))
	for _, e := range candidates {
		if e != nil && matches(e) {
			if found = append(found, e); len(found) == limit {
				break
			}
		}
	}
	return recordsByID(found), nil
}

// property reads one key, and decodes an entry only when its header does not have the answer.
func property(value any, key string) any {
	e, isEntry := value.(*entry)
	switch {
	case !isEntry:
		return as[dict](value)[key]
	case key == "type":
		return e.Type
	case key == "id":
		return e.ID
	case key == "$pool":
		return e.Pool
	}
	return decode[dict](e.record)[key]
}

// contains is the object filter: a deep match in which the value may have more keys and items than the pattern.
func contains(value, pattern any) bool {
	switch pattern := pattern.(type) {
	case dict:
		for key, wanted := range pattern {
			if found := property(value, key); found == nil || !contains(found, wanted) {
				return false
			}
		}
		return true
	case []any:
		items, isList := value.([]any)
		return isList && !slices.ContainsFunc(pattern, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return contains(item, wanted) })
		})
	}
	return value == pattern
}

var (
	propertyTerm = regexp.MustCompile(`^([\w$.-]+) *: *`)
	choiceTerm   = regexp.MustCompile(`^/\^\(([\w|-]*)\)\$/`)
	regexpTerm   = regexp.MustCompile(`^/((?:[^/\\]|\\.)*)/(i?)`)
	wordTerm     = regexp.MustCompile(`^(?:"([^"\\]*)"|([\w$.-]+))`)
)

// filterParser reads the part of the search syntax that selects by text: words, "phrases", /expressions/,
// key:term, !term, (all of) and |(any of). The rest is an error, so it can never match wrongly.
type filterParser struct {
	rest   string
	failed bool
}

func parseFilter(filter string) (predicate, error) {
	p := filterParser{rest: filter + ")"}
	matches := allOf(p.group())
	if p.failed || p.rest != "" {
		return nil, fmt.Errorf("the simulator cannot parse the filter %q", filter)
	}
	return matches, nil
}

func (p *filterParser) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " "), prefix)
	return found
}

func (p *filterParser) take(pattern *regexp.Regexp) []string {
	parts := pattern.FindStringSubmatch(p.rest)
	if parts != nil {
		p.rest = p.rest[len(parts[0]):]
	}
	return parts
}

func (p *filterParser) group() (terms []predicate) {
	for !p.failed && !p.skip(")") {
		terms = append(terms, p.term())
	}
	return terms
}

func (p *filterParser) term() predicate {
	switch {
	case p.skip("("):
		return allOf(p.group())
	case p.skip("|("):
		terms := p.group()
		return func(value any) bool { return slices.ContainsFunc(terms, func(t predicate) bool { return t(value) }) }
	case p.skip("!"):
		term := p.term()
		return func(value any) bool { return !term(value) }
	}
	if parts := p.take(propertyTerm); parts != nil {
		term := p.term()
		return func(value any) bool { return term(property(value, parts[1])) }
	}
	var source string
	if parts := choiceTerm.FindStringSubmatch(p.rest); parts != nil && !strings.HasPrefix(p.rest[len(parts[0]):], "i") { // an expression with hundreds of IDs is slow
		p.rest = p.rest[len(parts[0]):]
		choices := map[string]bool{}
		for choice := range strings.SplitSeq(parts[1], "|") {
			choices[choice] = true
		}
		return func(value any) bool { return anyText(value, func(text string) bool { return choices[text] }) }
	}
	if parts := p.take(regexpTerm); parts != nil {
		source = "(?" + parts[2] + ":" + parts[1] + ")"
	} else if parts := p.take(wordTerm); parts != nil {
		source = "(?i)" + regexp.QuoteMeta(parts[1]+parts[2])
	}
	expression, err := regexp.Compile(source)
	p.failed = p.failed || source == "" || err != nil
	return func(value any) bool { return anyText(value, expression.MatchString) }
}

func allOf(terms []predicate) predicate {
	return func(value any) bool { return !slices.ContainsFunc(terms, func(t predicate) bool { return !t(value) }) }
}

// anyText reports whether a string matches, at any depth.
func anyText(value any, matches func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return matches(value)
	case *entry:
		return anyText(decode[dict](value.record), matches)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return anyText(item, matches) })
	case dict:
		for _, item := range value {
			if anyText(item, matches) {
				return true
			}
		}
	}
	return false
}
