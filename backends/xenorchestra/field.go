package xenorchestra

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

// field is a field of a kind. A plain one is one key of the server's record and one parameter of the kind's set method:
//
//	bind("auto_poweron", spec.Field{Name: "autoPowerOn", Type: spec.Bool, Doc: "Start it when its host boots."})
//
// That line is all that it takes to read, create, change and export it.
type field struct {
	spec.Field
	key   string // in a record; empty if the kind's own code reads and writes the field
	param string

	fallback, fallbackParam string // see orElse
}

// bind declares a plain field of type Text, Bool, Int, Size or Reference.
func bind(key string, f spec.Field) field { return field{Field: f, key: key, param: key} }

// custom declares a field that the kind's own code reads and writes.
func custom(f spec.Field) field { return field{Field: f} }

// sentAs names the parameter, where that differs from the key.
func (f field) sentAs(param string) field {
	f.param = param
	return f
}

// orElse names the choice that stands for every value outside the field's Enum, and what to send for it.
func (f field) orElse(choice, sent string) field {
	f.fallback, f.fallbackParam = choice, sent
	return f
}

// parse returns the field's value, or nil if it has none. The server leaves out what is unset, and a value of another type counts as that.
func (f field) parse(stored gjson.Result) any {
	switch f.Type {
	case spec.Bool:
		return stored.Type == gjson.True
	case spec.Int, spec.Size:
		number, err := strconv.ParseInt(stored.Raw, 10, 64)
		if err != nil {
			return nil
		}
		if f.Type == spec.Size {
			return spec.Bytes(number)
		}
		return number
	case spec.Reference:
		if stored.Str != "" {
			return spec.Ref{Kind: f.To[0], ID: stored.Str}
		}
		return nil
	default:
		if f.fallback != "" && !slices.Contains(f.Enum, stored.Str) {
			return f.fallback
		}
		return stored.Str
	}
}

// format returns the parameter's value. Text is cleared with "", and anything else with null.
func (f field) format(value any) any {
	switch ref, isRef := value.(spec.Ref); {
	case isRef:
		return ref.ID
	case f.fallback != "" && (!isSet(value) || value == f.fallback):
		return f.fallbackParam
	case value == nil && f.Type == spec.Text:
		return ""
	default:
		return value
	}
}

func isZero[JSON ~string | ~[]byte](stored JSON) bool {
	return slices.Contains([]string{"", "null", "false", "0", `""`, "[]"}, string(stored))
}

// fields are those of one kind, in the order of an export.
type fields []field

func (fs fields) schema() []spec.Field {
	all := make([]spec.Field, len(fs))
	for i, f := range fs {
		all[i] = f.Field
	}
	return all
}

func (fs fields) where(test func(field) bool) fields {
	return slices.DeleteFunc(slices.Clone(fs), func(f field) bool { return !test(f) })
}

// stated returns the plain fields that values has.
func (fs fields) stated(values spec.Values) fields {
	return fs.where(func(f field) bool { return f.key != "" && values.Has(f.Name) })
}

func (fs fields) binds(key string) bool {
	return slices.ContainsFunc(fs, func(f field) bool { return f.key == key })
}

// read adds the plain fields of a record to values.
func (fs fields) read(s *source, values spec.Values) {
	for i := range fs {
		f := &fs[i]
		if f.key == "" || f.Has(spec.CreateOnly) {
			continue
		}
		if value := f.parse(s.value(f.key)); value != nil {
			values[f.Name] = value
		}
	}
}

// params returns the parameters that write the plain fields that values has.
func (fs fields) params(values spec.Values) api.Params {
	args := api.Params{}
	for _, f := range fs.stated(values) {
		args[f.param] = f.format(values[f.Name])
	}
	return args
}

// agree reports whether two sets of values would be written alike.
func (fs fields) agree(a, b spec.Values) bool {
	return !slices.ContainsFunc(fs, func(f field) bool { return f.format(a[f.Name]) != f.format(b[f.Name]) })
}

func nameField(key, doc string) field { return bind(key, spec.Field{Name: spec.NameField, Doc: doc}) }

func poolField(flags spec.Flags, poolFacts ...string) field {
	return custom(spec.Field{Name: "pool", Type: spec.Reference, To: []string{kindPool}, Flags: flags, Facts: poolFacts, Doc: "The pool that it is in."})
}

var (
	inPool           = []string{"pool"}
	descriptionField = spec.Field{Name: "description", Doc: "Free text."}
)

func isSet(value any) bool { return value != nil && value != "" }

// fact declares what a kind's decoder reports for the checks of a plan.
func fact(name string, shape spec.Type, doc string) field {
	return custom(spec.Field{Name: name, Type: shape, Flags: spec.ReadOnly, Doc: doc})
}

// asFact is for a template, which has a VM's field only to hand it on.
func (f field) asFact() field {
	f.Field = spec.Field{Name: f.Name, Type: f.Type, Enum: f.Enum, Flags: spec.ReadOnly, Doc: "What a new VM gets if it does not say."}
	return f
}

// facts declares a list of them.
func facts(name string, of spec.Type, doc string) field {
	f := fact(name, spec.List, doc)
	f.Of = of
	return f
}
