package values

import "github.com/invctl/invctl/spec"

const addressesField = "addresses"

// HasAddress reports whether addressOf can name an object of a kind.
func HasAddress(kind *spec.Kind) bool {
	parts := kind.Field(addressesField)
	return kind.Guest != nil || kind.Field(spec.AddressField) != nil || parts != nil && parts.Field(spec.AddressField) != nil
}

// FirstAddress returns the address in the fields of an object that has no guest, or "".
func FirstAddress(record spec.Values) string {
	if parts := record.Records(addressesField); len(parts) > 0 {
		record = parts[0]
	}
	return record.Text(spec.AddressField)
}
