package simulator

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// rule says what a parameter may hold. It encodes as system.getMethodsInfo shows it.
type rule struct {
	Types     []string `json:"type,omitempty"` // none: anything
	Optional  bool     `json:"optional,omitempty"`
	MinLength *int     `json:"minLength,omitempty"` // unset: 1
	MaxLength int      `json:"maxLength,omitempty"`
	Minimum   int      `json:"minimum,omitempty"`
	Enum      []string `json:"enum,omitempty"`
	Items     *rule    `json:"items,omitempty"`
	Fields    fields   `json:"properties,omitempty"` // none: any keys
}

// fields are the keys of an object; the key "*" stands for all that are not listed.
type fields map[string]rule

var (
	anything  = rule{}
	text      = oneOf("string")
	emptyOK   = rule{Types: []string{"string"}, MinLength: new(0)}
	flag      = oneOf("boolean")
	integer   = oneOf("integer")
	quantity  = oneOf("integer", "string")
	nullable  = oneOf("string", "null")
	texts     = listOf(text)
	anyObject = oneOf("object")
)

func oneOf(types ...string) rule { return rule{Types: types} }
func listOf(item rule) rule      { return rule{Types: []string{"array"}, Items: &item} }
func objectOf(keys fields) rule  { return rule{Types: []string{"object"}, Fields: keys} }

func opt(r rule) rule {
	r.Optional = true
	return r
}

func (f fields) with(more fields) fields {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// violation has the shape of the validator's errors on the real server.
type violation struct {
	Path    string `json:"instancePath"`
	Schema  string `json:"schemaPath"`
	Keyword string `json:"keyword"`
	Params  dict   `json:"params"`
	Message string `json:"message"`
}

func violates(path, keyword string, params dict, message string) violation {
	return violation{path, "#" + strings.ReplaceAll(path, "/", "/properties/") + "/" + keyword, keyword, params, message}
}

func (m method) checkParams(params args) error {
	for _, key := range sortedKeys(params) {
		bare, ignorable := strings.CutSuffix(key, "?")
		if !ignorable {
			continue
		}
		if params.has(bare) {
			return fmt.Errorf("conflicting keys: %s and %s", bare, key)
		}
		if _, known := m.params.lookup(bare); known {
			params[bare] = params[key]
		}
		delete(params, key)
	}
	if found := m.params.check("", params); len(found) > 0 {
		return &Error{codeInvalidParams, "invalid parameters", dict{"errors": found}}
	}
	return nil
}

func (f fields) lookup(key string) (rule, bool) {
	if r, listed := f[key]; listed {
		return r, true
	}
	r, open := f["*"]
	return r, open || len(f) == 0
}

func (f fields) check(path string, object args) (found []violation) {
	for _, key := range sortedKeys(f) {
		if key != "*" && !f[key].Optional && !object.has(key) {
			found = append(found, violates(path, "required", dict{"missingProperty": key}, "must have required property '"+key+"'"))
		}
	}
	for _, key := range sortedKeys(object) {
		if r, known := f.lookup(key); known {
			found = append(found, r.check(path+"/"+key, object[key])...)
		} else {
			found = append(found, violates(path, "additionalProperties", dict{"additionalProperty": key}, "must NOT have additional properties"))
		}
	}
	return found
}

func (r rule) check(path string, value any) (found []violation) {
	refuse := func(keyword, message string) []violation {
		return []violation{violates(path, keyword, dict{}, message)}
	}
	if word, isText := value.(string); r.Enum != nil && (!isText || !slices.Contains(r.Enum, word)) {
		return refuse("enum", "must be equal to one of the allowed values")
	}
	if r.Types == nil {
		return nil
	}
	if !slices.ContainsFunc(r.Types, func(name string) bool { return hasType(value, name) }) {
		return refuse("type", "must be "+strings.Join(r.Types, ","))
	}
	switch value := value.(type) {
	case string:
		if value == "" && r.MinLength == nil {
			return refuse("minLength", "must NOT have fewer than 1 characters")
		}
		if r.MaxLength > 0 && utf8.RuneCountInString(value) > r.MaxLength {
			return refuse("maxLength", fmt.Sprintf("must NOT have more than %d characters", r.MaxLength))
		}
	case float64:
		if r.Minimum > 0 && value < float64(r.Minimum) {
			return refuse("minimum", fmt.Sprintf("must be >= %d", r.Minimum))
		}
	case []any:
		for i, item := range value {
			found = append(found, r.Items.check(path+"/"+strconv.Itoa(i), item)...)
		}
	case dict:
		return r.Fields.check(path, value)
	}
	return found
}

func hasType(value any, name string) bool {
	switch value := value.(type) {
	case string:
		return name == "string"
	case bool:
		return name == "boolean"
	case float64:
		return name == "number" || (name == "integer" && value == math.Trunc(value))
	case []any:
		return name == "array"
	case dict:
		return name == "object"
	}
	return name == "null"
}

// args are decoded parameters. An accessor gives the zero value for a key that is absent or of another type.
type args dict

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

func (a args) has(key string) bool {
	_, ok := a[key]
	return ok
}

func (a args) text(key string) string    { return as[string](a[key]) }
func (a args) flag(key string) bool      { return as[bool](a[key]) }
func (a args) object(key string) args    { return as[dict](a[key]) }
func (a args) texts(key string) []string { return itemsOf[string](a[key]) }
func (a args) objects(key string) []dict { return itemsOf[dict](a[key]) }

func itemsOf[T any](list any) []T {
	items := []T{}
	for _, item := range as[[]any](list) {
		items = append(items, as[T](item))
	}
	return items
}

// valueOr gives a parameter's value, or fallback if it was not sent.
func valueOr[T any](a args, key string, fallback T) T {
	if value, ok := a[key].(T); ok {
		return value
	}
	return fallback
}

var quantityPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([KkMGT])(i?))?B?$`)

// parseQuantity reads a number, or a string such as "4", "2 GiB" or "500MB".
func parseQuantity(value any) (int64, error) {
	if number, ok := value.(float64); ok {
		return int64(number), nil
	}
	parts := quantityPattern.FindStringSubmatch(as[string](value))
	if parts == nil {
		return 0, fmt.Errorf("invalid size: %v", value)
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	if parts[2] != "" {
		step := 1000.0
		if parts[3] != "" {
			step = 1024
		}
		number *= math.Pow(step, float64(1+strings.Index("KMGT", strings.ToUpper(parts[2]))))
	}
	return int64(number), err
}

func sortedKeys[M ~map[string]V, V any](m M) []string { return slices.Sorted(maps.Keys(m)) }

// copyOf never returns nil, so that an empty list encodes as [].
func copyOf(list []string) []string { return append([]string{}, list...) }

func without(list []string, item string) []string {
	return slices.DeleteFunc(list, func(other string) bool { return other == item })
}

func including(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
