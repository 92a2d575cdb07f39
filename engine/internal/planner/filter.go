package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// targeted returns the documents that --target names, by their key or by their object's ID.
func (r *run) targeted(sites []*site) map[*spec.Document]bool {
	docs := map[*spec.Document]bool{}
	if len(r.options.Targets) == 0 {
		return docs
	}
	for _, s := range sites {
		for _, o := range s.objects {
			if doc := o.document(); doc != nil && r.selects(r.options.Targets, doc.Backend, doc.Kind.Name, doc.Name, o.ref.ID) {
				docs[doc] = true
			}
		}
	}
	return docs
}

// filter keeps the steps that --target and -l choose, and all that they wait for.
func (r *run) filter(steps []*step, targeted map[*spec.Document]bool) []*step {
	if len(r.options.Targets) == 0 && r.options.Selector == "" {
		return steps
	}
	selector, _ := parseSelector(r.options.Selector) // CheckOptions has passed it
	type subject struct{ site, kind, name string }
	wanted := map[subject]bool{}
	for _, doc := range r.files.Documents {
		wanted[subject{doc.Site, doc.Kind.Name, doc.Name}] = (len(r.options.Targets) == 0 || targeted[doc]) && selector.matches(doc.Labels)
	}
	chosen := func(site string, o *object) bool {
		return o != nil && o.document() != nil && wanted[subject{site, o.ref.Kind, o.label()}]
	}
	kept := withDependencies(slices.DeleteFunc(slices.Clone(steps), func(st *step) bool {
		return !chosen(st.Site, st.subject) && !chosen(st.Site, st.group) && !chosen(st.Site, st.subject.removedBy)
	}))
	r.plan.Warnings = slices.DeleteFunc(r.plan.Warnings, func(w plan.Warning) bool { return w.Name != "" && !wanted[subject{w.Site, w.Kind, w.Name}] })
	if !slices.ContainsFunc(r.files.Documents, func(doc *spec.Document) bool { return selector.matches(doc.Labels) }) {
		r.plan.Warnings = append(r.plan.Warnings, plan.Warning{Message: fmt.Sprintf("-l %q matches the metadata.labels of no document", r.options.Selector)})
	}
	r.plan.Orphans, r.plan.Copies = []plan.Object{}, []plan.Object{}
	return slices.DeleteFunc(steps, func(st *step) bool { return !kept[st] })
}

// selector is a list of conditions on labels, all of which must hold.
type selector []condition

type condition struct {
	key     string
	choices []string // none means any value
	negated bool
}

func (s selector) matches(labels map[string]string) bool {
	return !slices.ContainsFunc(s, func(c condition) bool {
		value, has := labels[c.key]
		return (has && (c.choices == nil || slices.Contains(c.choices, value))) == c.negated
	})
}

// parseSelector reads key=value, key!=value, key, !key, key in (a,b) and key notin (a,b), with commas between.
func parseSelector(text string) (selector, error) {
	var parsed selector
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
