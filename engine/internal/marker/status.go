package marker

import "github.com/invctl/invctl/backends"

// Status is what an object is to one inventory.
type Status string

// The statuses.
const (
	Owned   Status = "owned"
	Unowned Status = "unowned"
	Foreign Status = "foreign"
	Copy    Status = "copy" // carries another object's marker, and counts as unowned
)

// unreadableOwner stands for whoever wrote a marker that this release cannot read.
const unreadableOwner = "(unknown: the marker is damaged, or from a newer invctl)"

// Classify reads an object's marker on behalf of an inventory.
func Classify(object *backends.Object, inventory string) (Marker, Status) {
	if object.Marker == "" {
		return Marker{}, Unowned
	}
	m, ok := Parse(object.Marker)
	switch {
	case !ok:
		return Marker{Inventory: unreadableOwner}, Foreign
	case m.Kind != object.Kind, m.ID != "" && m.ID != object.ID, m.ID == "" && object.Copied:
		return m, Copy
	case m.Inventory != inventory, object.External:
		return m, Foreign
	default:
		return m, Owned
	}
}
