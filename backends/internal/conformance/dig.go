package conformance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Object is a server's record for Dig. It returns an attribute: a scalar, an Object, a []any of them, or nil.
// As it is a function, a reference to another record need not be fetched until a path leads through it.
type Object func(attribute string) any

var (
	pathSegment = regexp.MustCompile(`([^.\[]+)((?:\[[^\]]*\])*)`)
	pathFilter  = regexp.MustCompile(`\[([^=]*)=([^\]]*)\]`)
)

// Dig returns the values at a path such as "device[unitNumber=1].backing.datastore.name", with a space between them.
// A filter keeps the items of a list that have that value at that path. What is gathered from several records is
// sorted, and one record's list stays in the server's order.
func Dig(root Object, path string) string {
	found, gathered := []any{root}, false
	for _, segment := range pathSegment.FindAllStringSubmatch(path, -1) {
		gathered = len(found) > 1
		var next []any
		for _, value := range found {
			if object, ok := value.(Object); ok {
				next = append(next, elements(object(segment[1]))...)
			}
		}
		found = slices.DeleteFunc(next, func(value any) bool { return value == nil || !passes(value, segment[2]) })
	}
	texts := make([]string, len(found))
	for i, value := range found {
		texts[i] = fmt.Sprint(value)
	}
	if gathered {
		slices.Sort(texts)
	}
	return strings.Join(texts, " ")
}

func passes(value any, filters string) bool {
	for _, filter := range pathFilter.FindAllStringSubmatch(filters, -1) {
		if object, ok := value.(Object); !ok || Dig(object, filter[1]) != filter[2] {
			return false
		}
	}
	return true
}

// From returns the facts about one field and path: the first value after that step, the second after the next, and so on.
func From(step int, field, path string, wants ...string) []Fact {
	facts := make([]Fact, len(wants))
	for i, want := range wants {
		facts[i] = After(step+i, field, path, want)
	}
	return facts
}
