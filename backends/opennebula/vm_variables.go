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
		sources[key], _ = storable(written.Text(key)) // the plan has passed it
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

// givenVariables are those that every VM has, whatever its attributes. A name with "[" takes a key, as in $USER[EMAIL].
const givenVariables = `NAME UID UNAME GID GNAME TEMPLATE VMID CPU VCPU MEMORY TEMPLATE_ID TEMPLATE_NAME DEPLOY_ID CREATED_BY
	USER[ NETWORK[ IMAGE[ FILE[ DISK[ NIC[ NIC_ALIAS[ PCI[ OS[ GRAPHICS[ CONTEXT[ TOPOLOGY[`

// unfilled returns the first variable of a text for which none of the objects has a value, so that oned would drop it.
// A user input counts as a value, since one that is optional is meant to come out empty.
func unfilled(text string, objects ...spec.Values) string {
	for _, variable := range variablePattern.FindAllString(escapePattern.ReplaceAllString(text, " "), -1) {
		name, _, takesKey := strings.Cut(strings.ToUpper(variable[1:]), "[")
		has := func(object spec.Values) bool {
			if takesKey {
				return hasWord(object.Text("repeated"), name) || len(keysOfVector(object.Record(vectorsField), name)) > 0 || slices.ContainsFunc(slices.Collect(maps.Keys(object.Record("attributes"))),
					func(key string) bool { return strings.HasPrefix(key, name+"/") })
			}
			attributes := object.Record("attributes")
			return attributes[name] != nil || attributes["USER_INPUTS/"+name] != nil || name == "DESCRIPTION" && object.Text("description") != ""
		}
		given := hasWord(givenVariables, name)
		if takesKey {
			given = hasWord(givenVariables, name+"[")
		}
		if !given && !slices.ContainsFunc(objects, has) {
			return variable
		}
	}
	return ""
}

// unfilledAdvice quotes the variable only from a document's plain text: it may be the tail of a password.
func unfilledAdvice(key, variable string, stated any) string {
	if _, plain := stated.(string); !plain || vmContext.isSecret(key) {
		variable = "a $NAME"
	}
	where := "under the key " + key + "_BASE64"
	if key == "USER_DATA" || key == "USERDATA" { // cloud-init reads no other key
		where = "and set USERDATA_ENCODING to base64"
	}
	return fmt.Sprintf("%s holds %s, which OpenNebula would replace with nothing: encode the text as base64, %s", key, variable, where)
}

// checkContext refuses the values that oned would cut short or turn down. Its own error would quote them.
func checkContext(p spec.Proposal, template spec.Values) (f findings) {
	context := p.Want.Record("context")
	for _, key := range changedKeys(p, "context") {
		text, err := storableInContext(revealed(context[key]))
		switch variable := unfilled(text, p.Want, template); {
		case err != nil:
			f.add("context", "%s %v", key, err)
		case variable != "":
			f.add("context", "%s", unfilledAdvice(key, variable, context[key]))
		case vmContext.isSecret(key) && !slices.Contains([]string{"", text}, variablePattern.FindString(text)):
			f.add("context", "%s holds a $, and OpenNebula would take what follows for a variable: encode the text as base64, under the key %[1]s_BASE64", key)
		case p.Live != nil && (key == "TARGET" || key == "DISK_ID"):
			f.add("context", "%s cannot change once the VM exists: use --replace", key)
		case p.Live.Bool("networkContextFixed") && networkContextKeys.MatchString(key):
			f.add("context", "%s follows the NIC and its network, and oned.conf allows no other change to it", key)
		}
	}
	// A value that is one variable and no more is a template's way to ask for an optional input.
	for _, key := range slices.Sorted(maps.Keys(template.Record("context"))) {
		text := revealed(template.Record("context")[key])
		if variable := unfilled(text, p.Want, template); variable != "" && variable != text && !context.Has(key) {
			f.add("template", "its context's %s", unfilledAdvice(key, variable, nil))
		}
	}
	return f
}

// warnOfTemplateVariables only warns, since each VM may bring the value as an attribute.
func warnOfTemplateVariables(p spec.Proposal) []spec.FieldError {
	var f findings
	for _, key := range changedKeys(p, "context") {
		value := p.Want.Record("context")[key]
		if variable := unfilled(revealed(value), p.Want); variable != "" && variable != revealed(value) {
			f.add("context", "unless a VM has an attribute of that name, %s", unfilledAdvice(key, variable, value))
		}
	}
	return f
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
