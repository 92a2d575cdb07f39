package opennebula

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// oned keeps only the expanded form of a context value. To compare it with what was written, invctl notes in a user
// attribute where the variables stood, and nothing of the text around them, which may be secret:
//
//	written   db.$NAME.example.com
//	CONTEXT   db.web.example.com
//	note      {"size":18,"spans":[{"from":3,"to":6,"text":"$NAME"}]}
const (
	notesKey = markerKey + "_VARIABLES"
	// copiesKey is where the first release kept the whole text. It is read, and replaced by notes at the VM's next write.
	copiesKey = markerKey + "_CONTEXT"
)

var (
	variablePattern = regexp.MustCompile(`\$[A-Za-z_]\w*(\[[^\]]*\])?`)
	// spanPattern takes in the white space around variables, since oned trims a value after it has expanded them.
	spanPattern = regexp.MustCompile(`(\s*` + variablePattern.String() + `)+\s*`)
	// builtinVariables are those that are not attributes of the VM.
	builtinVariables = strings.Fields("NAME UID UNAME GID GNAME USER NETWORK IMAGE FILE TEMPLATE")
)

type note struct {
	Size  int    `json:"size"`
	Spans []span `json:"spans"`
}

type span struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	Text string `json:"text"`
}

// locate finds what became of each variable of source. It has no spans if expanded does not come from source.
func locate(source, expanded string) note {
	literals := spanPattern.Split(source, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	n := note{Size: len(expanded)}
	pattern, err := regexp.Compile(`(?s)^` + strings.Join(literals, "(.*?)") + `$`)
	if err != nil || source == expanded {
		return n
	}
	if at := pattern.FindStringSubmatchIndex(expanded); at != nil {
		for i, text := range spanPattern.FindAllString(source, -1) {
			n.Spans = append(n.Spans, span{at[2*i+2], at[2*i+3], text})
		}
	}
	return n
}

// restore puts the variables back. A note that does not fit, as after an edit in OpenNebula, is ignored.
func (n note) restore(expanded string) string {
	var source strings.Builder
	done := 0
	for _, s := range n.Spans {
		if n.Size != len(expanded) || s.From < done || s.To < s.From || s.To > len(expanded) {
			return expanded
		}
		source.WriteString(expanded[done:s.From] + s.Text)
		done = s.To
	}
	return source.String() + expanded[done:]
}

// disguise stands in for a variable that the VM does not have, which may be the tail of a secret such as pa$sword.
// It expands to nothing as well, and is too short to guess the text from.
func disguise(variable string) string {
	sum := sha256.Sum256([]byte(variable))
	return fmt.Sprintf("$%s_%X", markerKey, sum[:2])
}

func hasVariable(vm *node, variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable[1:]), "[")
	return slices.Contains(builtinVariables, name) || vm.first("TEMPLATE/"+name) != nil || vm.first("USER_TEMPLATE/"+name) != nil
}

// sameContext is sameText for a live value in which variables may be disguised.
func sameContext(live, want any) bool {
	return sameText(live, want) || sameText(live, variablePattern.ReplaceAllStringFunc(format(want), func(variable string) string {
		if strings.Contains(format(live), disguise(variable)) {
			return disguise(variable)
		}
		return variable
	}))
}

// readContext gives an expanded value as it was written, for as long as that can still be its source.
func readContext(vm *node) spec.Values {
	values := vmContext.read(vm.first("TEMPLATE"))
	restore := func(key string, n note) {
		if _, encrypted := values[key].(spec.Unknown); !encrypted && len(n.Spans) > 0 {
			if source := n.restore(values.Text(key)); source != "" {
				values[key] = source
			}
		}
	}
	copies := contextCopies(vm)
	for key, source := range copies {
		restore(key, locate(source, values.Text(key)))
	}
	for _, stored := range unrepeated(vm.first("USER_TEMPLATE/" + notesKey)) {
		var n note
		if _, copied := copies[stored.name]; !copied && json.Unmarshal([]byte(stored.text), &n) == nil {
			restore(stored.name, n)
		}
	}
	return values
}

func contextCopies(vm *node) map[string]string {
	copies := map[string]string{}
	for _, source := range unrepeated(vm.first("USER_TEMPLATE/" + copiesKey)) {
		copies[source.name] = trim(source.text)
	}
	return copies
}

// noteVariables returns the change to the user attributes of a VM whose context has just been given these values.
func noteVariables(vm *node, written spec.Values) *node {
	p, sources := newPatch(vm.first("USER_TEMPLATE")), contextCopies(vm)
	if len(sources) > 0 {
		p.replace(copiesKey, nil)
	}
	for key := range written {
		sources[key], _ = storable(written.Text(key)) // checkContext has passed it
	}
	for _, key := range slices.Sorted(maps.Keys(sources)) {
		var text []byte
		if n := locate(sources[key], vm.get("TEMPLATE/"+vmContext.path(key))); len(n.Spans) > 0 && !slices.Contains(encryptedKeys, vmContext.path(key)) {
			for i := range n.Spans {
				n.Spans[i].Text = variablePattern.ReplaceAllStringFunc(n.Spans[i].Text, func(variable string) string {
					if hasVariable(vm, variable) || strings.HasPrefix(variable, "$"+markerKey) {
						return variable
					}
					return disguise(variable)
				})
			}
			text, _ = json.Marshal(n) // it holds only numbers and text
		}
		if path := notesKey + "/" + key; string(text) != p.live.get(path) {
			_ = p.set(path, string(text)) // fails only if somebody has repeated the attribute, and then the read-back tells
		}
	}
	return p.changes
}

// warnOfCopies tells of the secrets that are still under copiesKey.
func warnOfCopies(p spec.Proposal) (warnings []spec.FieldError) {
	for _, key := range p.Live.Texts("copiedContext") {
		if _, secret := p.Stated.Record("context")[key].(spec.Secret); secret {
			warnings = append(warnings, spec.FieldError{Field: "context", Message: fmt.Sprintf(
				"an earlier invctl left a copy of the secret %s in the VM's attribute %s. Any change to the VM, even to its description, removes it", key, copiesKey)})
		}
	}
	return warnings
}
