package opennebula

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

var (
	vmContext = &attributeMap{
		name: "context", vector: "CONTEXT",
		doc:      "What the guest is told at boot. OpenNebula expands $VARIABLES. A VM that was created without a context cannot get one.",
		platform: keys(`(ETH|PCI)\d+_\w+ DISK_ID TARGET VMID ONEGATE_ENDPOINT FILES_DS`),
		guest:    guestKeysBut(harmlessContext), equal: sameContext,
	}
	// configurationKeys belong to the vectors that updateconf changes, which lie outside the user attributes.
	configurationKeys  = keys("OS FEATURES INPUT GRAPHICS VIDEO RAW CPU_MODEL")
	networkContextKeys = keys(`ETH\d+_\w+`)
	escapePattern      = regexp.MustCompile(`\\.`)
)

func vmContextField() spec.Field {
	field := vmContext.field()
	field.Normalize = kit.Text(storableInContext)
	field.Effect = func(edit spec.Edit) (spec.Effect, error) {
		if !edit.Live.Bool("hasContext") {
			return "", errors.New("OpenNebula cannot give a context to a VM that was created without one: use --replace")
		}
		return spec.Live, checkThawed(edit.Live, edit.Want)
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

// patchVM keeps the configuration out of the user attributes, where it would be stored and have no effect.
// createVM puts it back, once it has the template to lay it over.
func patchVM(p *patch, call backends.Call) error {
	if call.Action == backends.Create {
		p.changes.children = slices.DeleteFunc(p.changes.children, func(attribute *node) bool { return len(attribute.children) > 0 })
	}
	p.changes.children = slices.DeleteFunc(p.changes.children, isConfiguration)
	return nil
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

// contextVector lays values over base, which may be nil. An empty value stands for a removal.
func contextVector(base *node, values spec.Values) *node {
	vector := &node{name: vmContext.vector}
	if base != nil {
		vector = base.clone()
	}
	for key, value := range values {
		vector.put(key, &node{name: key, text: format(value)})
	}
	return vector
}

// updateContext sends only the keys that change: unlike update, updateconf merges inside vectors. A tenant sends the rest
// as they are, since oned takes a restricted key that is left out, such as FILES, for a change.
func updateContext(ctx context.Context, h handle, call backends.Call) error {
	changed := call.Values.Record("context")
	if len(changed) == 0 {
		return nil
	}
	var unchanged *node
	if !h.caller.isAdmin() {
		unchanged = resendable(native(call).first("TEMPLATE/" + vmContext.vector))
	}
	sent := h.change(ctx, "updateconf", newDocument(contextVector(unchanged, changed)), mergeMode)
	if _, stored := errors.AsType[*hostFailure](sent); stored {
		sent = fmt.Errorf("the context is stored, but the guest gets it only at its next boot: %w", sent)
	} else if sent != nil {
		return sent
	}
	vm, _, err := h.settle(ctx, false)
	if err == nil {
		err = h.merge(ctx, noteVariables(vm, changed))
	}
	return cmp.Or(sent, err)
}

// resendable leaves out the values that would not arrive as they are stored, such as FILES_DS, which ends in a space.
// oned would take them for new, and parse them again.
func resendable(vector *node) *node {
	if vector == nil {
		return nil
	}
	kept := vector.clone()
	kept.children = slices.DeleteFunc(kept.children, func(entry *node) bool {
		sent, err := storable(entry.text)
		return err != nil || sent != entry.text
	})
	return kept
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
