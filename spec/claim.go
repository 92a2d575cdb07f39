package spec

// Claim is something that one object at a time can hold, such as a fixed address, a persistent disk or a VLAN.
// It is freed before it is taken. A plan is refused if it would give it to two objects, or free it by erasing its part.
//
//	Claim{Name: "address", Field: "nics.address", Within: []string{"network"}, Removable: true, Idle: Values{"powerState": "stopped"}}
//
// A VM that is replaced gives that up by being stopped and losing the NIC, and gets both back if the new VM cannot be
// made. An object that has no way to give up a claim is deleted before its successor is made.
// Kind.Unique and Kind.Distinct are short for claims on a name, and on other fields. A name that must be unique
// beyond its Scope, or among several kinds, is a claim on NameField. It is given up for a temporary name.
type Claim struct {
	// Name says what is held, for messages. Claims of one name compete, whatever their kind and field.
	Name string
	// Field holds it: a top-level field, or one of each part, as "nics.address". Each element of a List is held.
	// A new value is claimed only where the document states it. Where the platform does not report a CreateOnly
	// field, an object is taken to hold what its document states. Links are ordered without a claim: one on them
	// says only that an object which has any is given Idle before it is replaced.
	// CreateOnly text of a part names something that exists already, such as a disk's file. An undo never erases that.
	Field string
	// Within are the fields of the part, or else of the object, that narrow the value, as a network does an address. Each must be set.
	Within []string
	// Held, if set, returns what the object or part holds, in place of Field's value: nothing for an image that VMs
	// may share. read gives the fields of an object that it refers to, as far as Field.Facts lists them.
	Held func(holder Values, read func(Ref) Values) []any

	// Removable says that a holder gives up the claim by losing the part or, at the top level, by clearing Field.
	// No data may be lost by that. It also lets two objects swap what they hold.
	Removable bool
	// Idle are the top-level values that a holder is given when it gives up the claim, such as a power state.
	Idle Values
	// Unenforced says that the platform lets two objects hold it, as it does an address that only the guests know.
	// That is a warning, and no error. In a swap of what parts hold, one object loses its part first, as if it were Removable.
	Unenforced bool
	// RestsOn, if set, names the field of the first of Within's object that provides the value, as a network's
	// address ranges do. That field keeps providing a value until it is freed.
	RestsOn *Support
}

// Support is what a claim rests on.
type Support struct {
	Field string
	// Unless, if set, names a field that can withhold a value which Field has, as a network's held addresses do.
	Unless string
	// Provides reports whether an object with these fields has the value to give.
	Provides func(provider Values, held any) bool
}
