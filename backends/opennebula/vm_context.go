package opennebula

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// sourcesKey is a user attribute that keeps, as they were written, the context values in which oned expands variables.
const sourcesKey = markerKey + "_CONTEXT"

var (
	vmContext = &attributeMap{
		name: "context", vector: "CONTEXT",
		doc:      "What the guest is told at boot. OpenNebula expands $VARIABLES. A VM that was created without a context cannot get one.",
		platform: keys(`(ETH|PCI)\d+_\w+ DISK_ID TARGET VMID ONEGATE_ENDPOINT`),
	}
	// configurationKeys belong to the vectors that updateconf changes, which lie outside the user attributes.
	configurationKeys = keys("OS FEATURES INPUT GRAPHICS VIDEO RAW CPU_MODEL")
	variablePattern   = regexp.MustCompile(`\$[A-Za-z_]\w*(\[[^\]]*\])?`)
	escapePattern     = regexp.MustCompile(`\\.`)
)

func vmContextField() spec.Field {
	field := vmContext.field()
	field.Normalize = textRule(storableInContext)
	field.Effect = func(edit spec.Edit) (spec.Effect, error) {
		if !edit.Live.Bool("hasContext") {
			return "", errors.New("OpenNebula cannot give a context to a VM that was created without one: use --replace")
		}
		return spec.Live, checkThawed(edit)
	}
	return field
}

// storableInContext is storable for a value in which oned expands variables.
func storableInContext(text string) (string, error) {
	const advice = ": encode the text as base64, under a key such as START_SCRIPT_BASE64"
	// oned joins a context's keys with this mark, expands the whole, and splits it again.
	if strings.Contains(text, "@^_^@") {
		return "", errors.New(`holds "@^_^@", at which OpenNebula would split it` + advice)
	}
	if strings.Contains(variablePattern.ReplaceAllString(escapePattern.ReplaceAllString(text, " "), ""), "$") {
		return "", errors.New("holds a $ that starts no variable, which OpenNebula cannot store in a context" + advice)
	}
	return storable(text)
}

// checkContext is for secrets, which have not been through validation, and which oned's own error would quote.
func checkContext(values spec.Values) error {
	for key, value := range values.Record("context") {
		text, err := storableInContext(format(value))
		if err != nil {
			return fmt.Errorf("context[%s] %w", key, err)
		}
		if variable := variablePattern.FindString(text); vmContext.isSecret(key) && variable != "" && variable != text {
			return fmt.Errorf("context[%s] holds a $, and OpenNebula would take what follows for a variable: encode it as base64, under a key such as PASSWORD_BASE64", key)
		}
	}
	return nil
}

// readContext gives an expanded value as it was written, for as long as that can still be its source.
func readContext(vm *node) spec.Values {
	values := vmContext.read(vm.first("TEMPLATE"))
	for _, source := range unrepeated(vm.first("USER_TEMPLATE/" + sourcesKey)) {
		if text := trim(source.text); expandsTo(text, values.Text(source.name)) {
			values[source.name] = text
		}
	}
	return values
}

func expandsTo(source, expanded string) bool {
	literals := variablePattern.Split(source, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(trim(literal))
	}
	matched, err := regexp.MatchString(`(?s)^`+strings.Join(literals, ".*")+`$`, expanded)
	return matched && err == nil
}

// contextSources returns the change to the attribute under sourcesKey.
func contextSources(call backends.Call) *node {
	p := newPatch(native(call).first("USER_TEMPLATE"))
	changed := call.Values.Record("context")
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		source := changed.Text(key)
		if !variablePattern.MatchString(source) || slices.Contains(encryptedKeys, vmContext.path(key)) {
			source = ""
		}
		if path := sourcesKey + "/" + key; source != p.live.get(path) {
			_ = p.set(path, source) // fails only if somebody has repeated the attribute, and then the read-back tells
		}
	}
	return p.changes
}

// patchVM keeps the configuration out of the user attributes, where it would be stored and have no effect.
// allocateVM puts it back, once it has the template to lay it over.
func patchVM(p *patch, call backends.Call) error {
	if call.Action == backends.Create {
		p.changes.children = slices.DeleteFunc(p.changes.children, func(attribute *node) bool { return len(attribute.children) > 0 })
		p.changes.children = append(p.changes.children, contextSources(call).children...)
	}
	p.changes.children = slices.DeleteFunc(p.changes.children, isConfiguration)
	return checkContext(call.Values)
}

func isConfiguration(attribute *node) bool { return configurationKeys.MatchString(attribute.name) }

func configurationOf(hardware *node) *node {
	configuration := newDocument()
	for _, attribute := range unrepeated(hardware) {
		if isConfiguration(attribute) {
			configuration.children = append(configuration.children, attribute)
		}
	}
	return configuration
}

// sameSetting allows for oned writing the flags of FEATURES in capitals.
func sameSetting(live, want any) bool {
	return sameText(live, want) || (live == "YES" || live == "NO") && strings.EqualFold(format(live), format(want))
}

// updateContext sends only the keys that change: unlike update, updateconf merges inside vectors. An empty value stands for a removal.
func updateContext(ctx context.Context, h handle, call backends.Call) error {
	vector := &node{name: vmContext.vector}
	for key, value := range call.Values.Record("context") {
		vector.put(key, &node{name: key, text: format(value)})
	}
	if vector.empty() {
		return nil
	}
	if err := h.change(ctx, "updateconf", newDocument(vector), mergeMode); err != nil {
		return err
	}
	return h.merge(ctx, contextSources(call))
}

// updateConfiguration merges if it can. Only replacing removes a key, and that drops the vectors that it is not sent.
func updateConfiguration(ctx context.Context, h handle, call backends.Call) error {
	hardware := native(call).first("TEMPLATE")
	p, mode := newPatch(hardware), mergeMode
	for path, value := range call.Values.Record("attributes") {
		if !configurationKeys.MatchString(path) {
			continue
		}
		if err := p.set(path, format(value)); err != nil {
			return err
		}
		if format(value) == "" {
			mode = replaceMode
		}
	}
	if p.changes.empty() {
		return nil
	}
	for _, vector := range hardware.children {
		if mode == replaceMode && isConfiguration(vector) && p.changes.first(vector.name) == nil {
			p.changes.put(vector.name, vector)
		}
	}
	return h.change(ctx, "updateconf", p.whole(), mode)
}
