package opennebula

import (
	"errors"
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
	variablePattern   = regexp.MustCompile(`\$\w+(\[[^\]]*\])?`)
)

func vmContextField() spec.Field {
	field := vmContext.field()
	field.Normalize = textRule(func(text string) (string, error) {
		text, err := storable(text)
		if strings.HasSuffix(text, "$") && !strings.HasSuffix(text, `\$`) {
			return "", errors.New("ends in $, which OpenNebula cannot store in a context: encode the text as base64")
		}
		return text, err
	})
	field.Effect = func(edit spec.Edit) (spec.Effect, error) {
		if !edit.Live.Bool("hasContext") {
			return "", errors.New("OpenNebula cannot give a context to a VM that was created without one: use --replace")
		}
		return spec.Live, nil
	}
	return field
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

// configurationChanges returns the document for updateconf. Unlike update, that merges inside vectors,
// so it gets only the keys that change, and an empty value stands for a removal.
func configurationChanges(values spec.Values) *node {
	document := newDocument()
	add := func(name, key, text string) {
		if document.first(name) == nil {
			document.put(name, &node{name: name})
		}
		document.first(name).put(key, &node{name: key, text: text})
	}
	for key, value := range values.Record("context") {
		add("CONTEXT", key, format(value))
	}
	for path, value := range values.Record("attributes") {
		if name, key, inVector := strings.Cut(path, "/"); inVector && configurationKeys.MatchString(name) {
			add(name, key, format(value))
		}
	}
	return document
}
