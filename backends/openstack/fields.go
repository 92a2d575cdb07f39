package openstack

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// fixed marks what an object is made with and keeps for life.
const fixed = spec.NeededToCreate | spec.Immutable

var (
	nameField        = bind("name", spec.Field{Name: spec.NameField, Normalize: kit.Text(shortText), Doc: "The name in OpenStack, which need not be unique."})
	descriptionField = bind("description", spec.Field{Name: "description", Normalize: kit.Text(description), Doc: "Free text, of up to 255 characters."})
	tagsField        = bind("tags", spec.Field{Name: "tags", Type: spec.Parts, Normalize: kit.Text(tag), Doc: "Plain tags."})
	enabledField     = bind("admin_state_up", spec.Field{Name: "enabled", Type: spec.Bool, Doc: "The administrative state: false takes it out of service."})

	// Nova and Cinder trim or refuse spaces at the ends.
	trimmedNameField = bind("name", spec.Field{Name: spec.NameField, Normalize: kit.Text(trimmedText), Doc: nameField.Doc})
	zoneField        = spec.Field{Name: "availabilityZone", Flags: spec.Immutable, Doc: "The availability zone. Without it, the cloud chooses."}
)

func reference(name, to string, flags spec.Flags, doc string) spec.Field {
	return spec.Field{Name: name, Type: spec.Reference, To: []string{to}, Flags: flags, Doc: doc}
}

func addressField(name string, flags spec.Flags, doc string) spec.Field {
	return spec.Field{Name: name, Flags: flags, Normalize: kit.Text(kit.IP), Doc: doc}
}

func numberField(name string, flags spec.Flags, least, most int64, doc string) spec.Field {
	return spec.Field{Name: name, Type: spec.Int, Flags: flags, Normalize: kit.Between(least, most), Doc: doc}
}

func metadataField(platformKey func(string) bool) field {
	return bind("metadata", spec.Field{
		Name: "metadata", Type: spec.Map, Normalize: kit.Text(shortText), NormalizeKey: metadataKey, PlatformKey: platformKey,
		Doc: "Keys and their text, of up to 255 characters each.",
	})
}

// routeFields are those of a router's route and of a subnet's.
var routeFields = []field{
	bind("destination", spec.Field{Name: "destination", Flags: spec.Required, Normalize: kit.Text(kit.Network), Doc: "The network to reach, in CIDR notation."}),
	bind("nexthop", addressField("nextHop", spec.Required, "The address to send its traffic to.")),
}

func shortText(text string) (string, error) {
	if length := utf8.RuneCountInString(text); length > textLimit {
		return "", fmt.Errorf("it has %d characters, and OpenStack takes %d", length, textLimit)
	}
	return text, nil
}

func trimmedText(text string) (string, error) { return shortText(strings.TrimSpace(text)) }

func description(text string) (string, error) {
	if _, marker := splitDescription(text); marker != "" {
		return "", fmt.Errorf("it ends in [%s…], which would be taken for a marker", backends.MarkerPrefix)
	}
	return shortText(text)
}

func tag(text string) (string, error) {
	if isMarker(text) {
		return "", fmt.Errorf("tags that start with %q are kept for markers", backends.MarkerPrefix)
	}
	return shortText(text)
}

func metadataKey(key string) (string, error) {
	if strings.EqualFold(key, markerKey) {
		return "", fmt.Errorf("the key %q is kept for the marker", markerKey)
	}
	return shortText(key)
}

func isIPv6(addressOrPrefix string) bool { return strings.Contains(addressOrPrefix, ":") }

// stated returns those of the fields that have a value.
func stated(values spec.Values, fields ...string) []string {
	var found []string
	for _, field := range fields {
		if value := values[field]; value != nil && value != "" {
			found = append(found, field)
		}
	}
	return found
}

// atMostOne refuses a document that states several of the fields.
func atMostOne(values spec.Values, fields ...string) error {
	if found := stated(values, fields...); len(found) > 1 {
		return &spec.FieldError{Field: found[1], Message: "does not go together with " + found[0] + ": keep one"}
	}
	return nil
}

// needsOneOf makes a CheckCreate that wants one of the fields.
func needsOneOf(fields ...string) func(spec.Values) error {
	return func(want spec.Values) error {
		if len(stated(want, fields...)) == 0 {
			return errors.New("creating it needs " + strings.Join(fields, " or "))
		}
		return nil
	}
}

// omitWhere returns the fields for which the condition holds, for Kind.Unexported.
func omitWhere(conditions map[string]bool) []string {
	var fields []string
	for field, holds := range conditions {
		if holds {
			fields = append(fields, field)
		}
	}
	return fields
}
