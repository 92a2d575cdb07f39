package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends/internal/tap"
)

// method is one entry of the API.
type method struct {
	// signature has a letter per parameter after the session: # the target's ID, i int, b boolean, a array of int,
	// n a name or action, t template text, s any other string, m update mode. Those after "?" are optional.
	signature string
	write     bool
	// nextID is set on methods that return the ID of a new object.
	nextID *int
	run    handler
}

type handler func(*call) (any, error)

// call is an authenticated request whose parameters have the right types.
type call struct {
	user   *user
	params []any
	usage  ledger // computed at most once, since a pool listing needs it for every entry
}

func param[T any](c *call, index int, fallback T) T {
	if index < len(c.params) {
		if value, ok := c.params[index].(T); ok {
			return value
		}
	}
	return fallback
}

func (c *call) number(index int) int  { return param(c, index, 0) }
func (c *call) flag(index int) bool   { return param(c, index, false) }
func (c *call) text(index int) string { return param(c, index, "") }

func (inv *inventory) reader(name, signature string, run handler) {
	inv.methods["one."+name] = method{signature: signature, run: run}
}

func (inv *inventory) writer(name, signature string, run handler) {
	inv.methods["one."+name] = method{signature: signature, write: true, run: run}
}

func (inv *inventory) creator(name, signature string, nextID *int, run handler) {
	inv.methods["one."+name] = method{signature: signature, write: true, nextID: nextID, run: run}
}

func (m method) letters() string { return strings.Replace(m.signature, "?", "", 1) }

// describe needs no lock: the method table never changes.
func (inv *inventory) describe(req request) tap.Call {
	m := inv.methods[req.method]
	c := &call{params: req.params[min(1, len(req.params)):]}
	seen := tap.Call{Method: req.method, Write: m.write}
	var numbers []string
	for i, letter := range m.letters() {
		switch {
		case letter == 'm':
			seen.Detail = choose(c.number(i) == modeMerge, "merge", "replace")
		case i >= len(c.params):
		case letter == '#':
			seen.Target = strconv.Itoa(c.number(i))
		case letter == 'n':
			seen.Detail = c.text(i)
		case letter == 't' && m.nextID != nil && seen.Detail == "":
			tpl, _ := parseTemplate(c.text(i), true) // unreadable text has no name
			seen.Detail = tpl.get("NAME")
		case letter == 'i':
			numbers = append(numbers, strconv.Itoa(c.number(i)))
		case letter == 'b':
			numbers = append(numbers, strconv.FormatBool(c.flag(i)))
		}
	}
	seen.Detail = cmp.Or(seen.Detail, strings.Join(numbers, " "))
	return seen
}

func (inv *inventory) serve(req request, disturbance tap.Fault) (any, error) {
	m, ok := inv.methods[req.method]
	if !ok {
		return nil, &fault{faultMethod, fmt.Sprintf("Method '%s' not defined", req.method)}
	}
	if err := checkParams("s", req.params); err != nil {
		return nil, err
	}
	caller, err := inv.authenticate(req.params[0].(string))
	if err != nil {
		return nil, err
	}
	c := &call{user: caller, params: req.params[1:]}
	if err := checkParams(m.signature, c.params); err != nil {
		return nil, err
	}
	switch {
	case disturbance == tap.Refuse:
		return nil, refuse("The server refused the call.")
	case disturbance == tap.Ignore && m.nextID != nil:
		return *m.nextID, nil
	case disturbance == tap.Ignore && m.write:
		return c.number(strings.IndexByte(m.signature, '#')), nil
	}
	inv.finishDue()
	defer inv.advance(m.write)
	return m.run(c)
}

func checkParams(signature string, params []any) error {
	required, optional, _ := strings.Cut(signature, "?")
	for i, letter := range required + optional {
		if i >= len(params) {
			if i < len(required) {
				return &fault{faultType, "Not enough parameters"}
			}
			break
		}
		if want, ok := hasType(letter, params[i]); !ok {
			return &fault{faultType, "Parameter that is supposed to be " + want + " is not"}
		}
	}
	return nil
}

func hasType(letter rune, value any) (name string, ok bool) {
	switch letter {
	case '#', 'i', 'm':
		_, ok = value.(int)
		return "integer", ok
	case 'b':
		_, ok = value.(bool)
		return "boolean", ok
	case 'a':
		_, ok = integers(value)
		return "an array", ok
	}
	_, ok = value.(string)
	return "a string", ok
}

func integers(value any) ([]int, bool) {
	if numbers, ok := value.([]int); ok {
		return slices.Clone(numbers), true
	}
	items, ok := value.([]any)
	numbers := make([]int, len(items))
	for i, item := range items {
		if numbers[i], ok = item.(int); !ok {
			break
		}
	}
	return numbers, ok
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
