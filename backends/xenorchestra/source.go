package xenorchestra

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// This file decodes the server's records. An inventory can have a hundred megabytes, so each record is gone through
// once, and nothing that comes out of it refers to the reply.

// source is what all the server's records share.
type source struct {
	ID    string `json:"id"`
	plain []plainValue
}

// plainValue is the JSON of one of the plainKeys.
type plainValue struct{ key, text string }

// plainKeys are the keys of a record that some kind reads without a struct's field. They are gathered with the schema.
var plainKeys = map[string]bool{}

func (s *source) head() *source { return s }

// value takes one of the plainKeys. It may lead further into the record, as "boot.firmware" does.
func (s *source) value(key string) gjson.Result {
	outer, inner, nested := strings.Cut(key, ".")
	for _, plain := range s.plain {
		if plain.key == outer && nested {
			return gjson.Get(plain.text, inner)
		} else if plain.key == outer {
			return gjson.Parse(plain.text)
		}
	}
	return gjson.Result{}
}

// sourced is a pointer to a record that embeds a source.
type sourced[T any] interface {
	*T
	head() *source
}

// layout says what becomes of each key of one type of record.
type layout map[string]*place

type place struct {
	key   string
	field []int // the index of the struct's field with that json tag, if there is one
	plain bool
}

var layouts sync.Map // by reflect.Type

func layoutOf(t reflect.Type) layout {
	if known, ok := layouts.Load(t); ok {
		return known.(layout)
	}
	l := layout{}
	for key := range plainKeys {
		l[key] = &place{key: key, plain: true}
	}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			l[key] = &place{key, field.Index, plainKeys[key]}
		}
	}
	layouts.Store(t, l)
	return l
}

// parse fills a record's tagged fields, and keeps its plain values.
func parse[T any, P sourced[T]](item gjson.Result) (_ *T, err error) {
	if !item.IsObject() {
		return nil, errors.New("an item is not a record")
	}
	parsed := P(new(T))
	fields := reflect.ValueOf(parsed).Elem()
	places, plain := layoutOf(fields.Type()), make([]plainValue, 0, 32)
	item.ForEach(func(key, value gjson.Result) bool {
		to := places[key.Str]
		if to != nil && to.plain {
			plain = append(plain, plainValue{to.key, strings.Clone(value.Raw)})
		}
		if to != nil && to.field != nil {
			if err = assign(fields.FieldByIndex(to.field).Addr().Interface(), value); err != nil {
				err = fmt.Errorf("%s: %w", to.key, err)
			}
		}
		return err == nil
	})
	parsed.head().plain = append([]plainValue(nil), plain...)
	return parsed, err
}

// assign has short ways for the usual values. The rest, and any mismatch, is left to encoding/json.
func assign(field any, value gjson.Result) error {
	switch field := field.(type) {
	case *string:
		if value.Type == gjson.String {
			*field = strings.Clone(value.Str)
			return nil
		}
	case *bool:
		if value.IsBool() {
			*field = value.Bool()
			return nil
		}
	case *int64:
		if number, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
			*field = number
			return nil
		}
	case *[]string:
		if texts, ok := textsOf(value); ok {
			*field = texts
			return nil
		}
	case *map[string]string:
		if value.Raw == "{}" {
			return nil
		}
	}
	return json.Unmarshal([]byte(value.Raw), field)
}

func textsOf(list gjson.Result) (texts []string, ok bool) {
	if ok = list.IsArray(); ok {
		list.ForEach(func(_, item gjson.Result) bool {
			texts, ok = append(texts, strings.Clone(item.Str)), item.Type == gjson.String
			return ok
		})
	}
	return texts, ok
}

// eachItem visits the records of a method's reply, which has them in an array or by ID.
func eachItem(method string, reply gjson.Result, visit func(gjson.Result) error) (err error) {
	if reply.Type != gjson.JSON || !gjson.Valid(reply.Raw) { // one that is cut short would read as absence
		return fmt.Errorf("%s: unexpected reply: it is not a list", method)
	}
	reply.ForEach(func(_, item gjson.Result) bool {
		if item.Type != gjson.Null {
			err = visit(item)
		}
		return err == nil
	})
	if err != nil {
		return fmt.Errorf("%s: unexpected reply: %w", method, err)
	}
	return nil
}
