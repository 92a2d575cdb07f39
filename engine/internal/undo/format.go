// Package undo records what a run changes, and turns that record into documents that lead back.
// The ordinary planner plans those, so every guard and ordering rule holds for an undo.
package undo

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Version is that of the format.
const Version = 1

// Record is the file. All but its Events is written before the run starts.
type Record struct {
	Version   int               `json:"invctlUndo"`
	Inventory string            `json:"inventory"` // the Inventory document, with the sites; empty if the run had none
	Templates map[string]string `json:"templates,omitempty"`
	Sites     []plan.Site       `json:"sites"`
	Objects   []Object          `json:"objects"`
	Links     []Link            `json:"links"`
	Events    []Event           `json:"events"` // last, so that one can be appended
}

// Event says that an operation has started, or is done.
type Event struct {
	Operation int    `json:"operation"`
	Done      bool   `json:"done,omitempty"`
	LiveID    string `json:"liveId,omitempty"`
}

// Object is what a run does to one object.
type Object struct {
	Site       string `json:"site"`
	Ref        Ref    `json:"object"`
	Label      string `json:"label"`
	Operations []int  `json:"operations"`
	// Replaces is the ID of the object that a new one takes the place of.
	Replaces string `json:"replaces,omitempty"`
	// Marked says that a new object gets a marker.
	Marked bool `json:"marked,omitempty"`
	// Deleted has, for an object that is deleted, the operation that does it.
	Deleted int `json:"deleted,omitempty"`
	// Cascaded says that the operation deletes another object, with which the platform takes this one.
	Cascaded bool `json:"cascaded,omitempty"`
	// Key and Protected are what its marker said before, if it was this inventory's.
	Key       string `json:"key,omitempty"`
	Protected bool   `json:"protected,omitempty"`
	// Whole has the fields of a deleted object that can be made again.
	Whole   map[string]any `json:"whole,omitempty"`
	Changes []Change       `json:"changes,omitempty"`
	Lost    []string       `json:"lost,omitempty"` // what was known from the start not to come back
	// Attached has the parts that the run gave it out of what was there before. Before says that each is absent.
	Attached []Change `json:"attached,omitempty"`
	// WaitFor is its document's, so that restarts roll on the way back as they did on the way there.
	WaitFor *WaitFor `json:"waitFor,omitempty"`
}

// WaitFor is spec.WaitFor.
type WaitFor struct {
	Guest   bool         `json:"guest,omitempty"`
	Address bool         `json:"address,omitempty"`
	Network netip.Prefix `json:"network,omitzero"`
	Port    uint16       `json:"port,omitempty"`
}

// Change is that of one field, map key or part. Each side is what a document would say of just that, or nil if it is not recorded.
type Change struct {
	Field  string `json:"field"`
	Path   string `json:"path"`
	Before *Side  `json:"before,omitempty"`
	After  *Side  `json:"after,omitempty"`
	// Without has the settings of a removed part that Before leaves out, since they may be secret.
	Without []string `json:"without,omitempty"`
}

// Side has the field's value or, with Absent, the parts that it lacks.
type Side struct {
	Value  any  `json:"value"`
	Absent bool `json:"absent,omitempty"`
}

// Link is one that is made or removed. Field is the Writer's.
type Link struct {
	Site      string `json:"site"`
	Operation int    `json:"operation"`
	Made      bool   `json:"made"`
	Writer    Ref    `json:"writer"`
	Field     string `json:"field"`
	Other     Ref    `json:"other"`
}

// Ref names an object by its ID or, if the run creates it, by its key.
type Ref struct {
	Kind string `json:"kind"`
	Name string `json:"key,omitempty"`
	ID   string `json:"id,omitempty"`
}

// toJSON returns a value as plain data. Whole numbers are text, since JSON's readers round large ones.
func toJSON(value any) any {
	return values.Transform(value, func(leaf any) any {
		switch v := leaf.(type) {
		case spec.Ref:
			return Ref(v)
		case int64:
			return strconv.FormatInt(v, 10)
		case spec.Bytes:
			return strconv.FormatInt(int64(v), 10)
		}
		return leaf
	})
}

// fromJSON is the reverse of toJSON, once that has been through a file.
func fromJSON(field *spec.Field, data any) (_ any, err error) {
	element := field.Element()
	switch v := data.(type) {
	case nil:
		return nil, nil
	case []any:
		list := make([]any, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			list[i], err = fromJSON(&element, v[i])
		}
		return list, err
	case map[string]any:
		if field.Type == spec.Reference || field.Type == spec.Link {
			var ref Ref
			text, _ := json.Marshal(v)
			err = json.Unmarshal(text, &ref)
			return spec.Ref(ref), err
		}
		record := make(spec.Values, len(v))
		for key, item := range v {
			inner := field.Field(key)
			if field.Type == spec.Map {
				inner = &element
			}
			if inner == nil {
				return nil, fmt.Errorf("%s has no field %s", field.Name, key)
			}
			if record[key], err = fromJSON(inner, item); err != nil {
				return nil, err
			}
		}
		return record, nil
	case string:
		number, err := strconv.ParseInt(v, 10, 64)
		switch field.Type {
		case spec.Int:
			return number, err
		case spec.Size:
			return spec.Bytes(number), err
		}
	}
	return data, nil
}
