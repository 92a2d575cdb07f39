// Package tfstate finds the live objects that a Terraform or OpenTofu state names.
// A state is full of secrets, so only resource addresses and a few switches of it reach a message.
package tfstate

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const formatVersion = 4

// State is the instances of a state's managed resources.
type State []Resource

// Resource is one instance.
type Resource struct {
	Address  string // as terraform state rm takes it
	Backend  string
	Ref      spec.Ref
	Provider string       // the provider's configuration, with its alias
	Problem  string       // why it cannot be exported
	Warnings []string     // what to know if it is
	Live     *engine.Item // its object, once Match has found that

	keptSlots []string

	evidence *evidence
}

type stateFile struct {
	Version   int             `json:"version"`
	Encrypted json.RawMessage `json:"encrypted_data"`
	Resources []resourceBlock `json:"resources"`
}

type resourceBlock struct {
	Module    string     `json:"module"`
	Mode      string     `json:"mode"`
	Type      string     `json:"type"`
	Name      string     `json:"name"`
	Provider  string     `json:"provider"`
	Instances []instance `json:"instances"`
}

type instance struct {
	IndexKey   json.RawMessage `json:"index_key"`
	Deposed    string          `json:"deposed"`
	Attributes attributes      `json:"attributes"`
}

// Read reads a state file, or standard input for "-", and maps its resources to the schemas' kinds.
func Read(path string, schemas []*spec.Schema) (State, error) {
	data, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the state: %w", err)
	}
	var file stateFile
	const advice = "terraform state pull writes one"
	switch err := json.Unmarshal(data, &file); {
	case err != nil: // its text may quote the state
		return nil, fmt.Errorf("%s is not a Terraform state: %s", path, advice)
	case file.Encrypted != nil:
		return nil, fmt.Errorf("%s is an encrypted state: tofu state pull writes it in the clear", path)
	case file.Version != formatVersion:
		return nil, fmt.Errorf("%s is not a Terraform state of version %d: %s", path, formatVersion, advice)
	}
	var state State
	for _, block := range file.Resources {
		if block.Mode == "managed" {
			for _, one := range block.Instances {
				state = append(state, block.resolve(one, schemas))
			}
		}
	}
	return state, nil
}

func readText(path string) (data []byte, err error) {
	if path == "-" {
		data, err = io.ReadAll(os.Stdin)
	} else {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	// PowerShell redirects output as UTF-16.
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func (b resourceBlock) resolve(one instance, schemas []*spec.Schema) Resource {
	r := Resource{Provider: b.Provider, Address: strings.TrimPrefix(b.Module+"."+b.Type+"."+b.Name, ".")}
	if one.IndexKey != nil {
		r.Address += "[" + string(one.IndexKey) + "]"
	}
	schema, kind := kindOf(b.Type, schemas)
	if kind == nil {
		r.Problem = "invctl has no kind for " + b.Type
		return r
	}
	switch id := one.Attributes.text(kind.Terraform[b.Type]); {
	case one.Deposed != "":
		r.Address, r.Problem = r.Address+" (deposed)", "Terraform has replaced it, and has yet to destroy it"
	case id == "":
		r.Problem = "the state has no " + kind.Terraform[b.Type] + " for it"
	default:
		r.Backend, r.Ref = schema.Name, spec.Ref{Kind: kind.Name, ID: id}
		r.evidence, r.Warnings = evidenceOf(b.Type, one.Attributes), notCarriedOver(b.Type, one.Attributes)
		r.keptSlots = keptSlots(one.Attributes)
	}
	return r
}

func kindOf(resourceType string, schemas []*spec.Schema) (*spec.Schema, *spec.Kind) {
	for _, schema := range schemas {
		for _, kind := range schema.Kinds {
			if _, ok := kind.Terraform[resourceType]; ok {
				return schema, kind
			}
		}
	}
	return nil, nil
}

// IDs returns the objects by backend.
func (s State) IDs() map[string][]spec.Ref {
	ids := map[string][]spec.Ref{}
	for _, r := range s {
		if r.Problem == "" {
			ids[r.Backend] = append(ids[r.Backend], r.Ref)
		}
	}
	return ids
}

// Backends returns the platforms that have objects in the state, sorted.
func (s State) Backends() []string { return slices.Sorted(maps.Keys(s.IDs())) }

// MaySpanEndpoints reports whether a platform's objects come from several configurations of its provider.
func (s State) MaySpanEndpoints(backend string) bool {
	providers := map[string]bool{}
	for _, r := range s {
		if r.Backend == backend {
			providers[r.Provider] = true
		}
	}
	return len(providers) > 1
}
