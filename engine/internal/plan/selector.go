package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Selector is a list of conditions on labels, all of which must hold.
type Selector []condition

type condition struct {
	key     string
	choices []string // none means any value
	negated bool
}

// Matches reports whether labels meet all the conditions.
func (s Selector) Matches(labels map[string]string) bool {
	return !slices.ContainsFunc(s, func(c condition) bool {
		value, has := labels[c.key]
		return (has && (c.choices == nil || slices.Contains(c.choices, value))) == c.negated
	})
}

// ParseSelector reads key=value, key!=value, key, !key, key in (a,b) and key notin (a,b), with commas between.
func ParseSelector(text string) (Selector, error) {
	var parsed Selector
	for _, term := range splitTerms(text) {
		c := parseCondition(strings.TrimSpace(term))
		if c.key == "" || strings.ContainsAny(c.key, " !=()") {
			return nil, fmt.Errorf("-l: cannot read %q: write key=value, key!=value, key, !key or key in (a,b)", term)
		}
		parsed = append(parsed, c)
	}
	return parsed, nil
}

func splitTerms(text string) []string {
	var terms []string
	start, inList := 0, false
	for i, r := range text {
		if inList = r == '(' || inList && r != ')'; r == ',' && !inList {
			terms, start = append(terms, text[start:i]), i+1
		}
	}
	if text == "" {
		return nil
	}
	return append(terms, text[start:])
}

func parseCondition(term string) condition {
	for _, operator := range []string{"!=", "==", "="} {
		if key, value, ok := strings.Cut(term, operator); ok {
			return condition{strings.TrimSpace(key), []string{strings.TrimSpace(value)}, operator == "!="}
		}
	}
	if head, list, ok := strings.Cut(term, "("); ok && strings.HasSuffix(list, ")") {
		if words := strings.Fields(head); len(words) == 2 && (words[1] == "in" || words[1] == "notin") {
			choices := strings.Split(strings.TrimSuffix(list, ")"), ",")
			for i := range choices {
				choices[i] = strings.TrimSpace(choices[i])
			}
			return condition{words[0], choices, words[1] == "notin"}
		}
	}
	key, negated := strings.CutPrefix(term, "!")
	return condition{key: key, negated: negated}
}
