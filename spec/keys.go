package spec

import "github.com/invctl/invctl/spec/internal/expand"

// Key describes a part of the file format that is the same on every platform, for explain and for editors.
type Key struct {
	Name, Doc string
	Keys      []Key
}

func key(name, doc string, keys ...Key) Key { return Key{name, doc, keys} }

var (
	forEachKey = key("forEach", "Repeats the document for each item of a list, a map or a range such as 1..3. The item is ${each}.")
	letKey     = key("let", "Computes values that the document then uses as ${let.NAME}. Here ${…} is an HCL expression, with most of Terraform's functions.")
	whenKey    = key("when", `A condition, such as ${var.env == "prod"}. If it is false the document does not exist, so --prune deletes its object.`)
	afterKey   = key("after", "The objects that must be created or updated before this one, each as Kind/name or Kind/glob.")
	siteKey    = key("site", "The site that the object is on. It is needed only if the Inventory has several sites of that platform.")
	labelsKey  = key("labels", "Labels to select the document with -l, and to group VMs for Ansible. They are not sent to the platform.")

	metadataKey = key("metadata", "Says which object the document is about.",
		key("name", "The key, by which other documents refer to this one. It is unique for each site and kind."),
		siteKey,
		key("id", "Ties the document to the object that has this ID on the platform."),
		key("renamedFrom", "The former metadata.name. It lets the document keep its object when you change the key."),
		key("protect", "If true, the object is never deleted, even after this document is removed. Only false ends that."),
		labelsKey)
	ownershipKey = key("ownership", "Says how far each field is yours. shared leaves what others have added, exclusive removes it, and initial sets the field only at creation.")
	absentKey    = key("absent", "Lists, for each field, the map keys, parts and links that must be removed.")
	waitForKey   = key("waitFor", "What to wait for after each create, start and restart of a VM: guest, address, {address: NETWORK}, {port: NUMBER}, or the last two together.")

	inventoryKey = key(inventoryKind, "Names the owner of what invctl creates, and holds variables and sites. Every document sees its let.",
		key("metadata", "Names it.", key("name", "The owner that invctl writes on each object that it creates. Give each environment a different name.")),
		letKey,
		key("spec", "Its variables and sites.",
			key("vars", "Values for ${var.NAME}, which --var-file and --var override."),
			key("lock", "Set it to platform to keep runs on different machines from writing at once. The default, local, keeps apart only the runs on one machine."),
			key("sites", "The servers to connect to, by name. invctl explain BACKEND lists a site's options.")))
	componentKey = key(expand.ComponentKind, "A reusable set of documents with parameters. Each Use adds one copy of them.",
		key("metadata", "Names it.", key("name", "The name by which a Use refers to it.")),
		letKey,
		key("spec", "Its parameters and documents.",
			key("required", "The parameters that each Use must give."),
			key("params", "The other parameters, with their defaults."),
			key("documents", "Objects and further Uses. They see ${param.NAME}, and the Use's name as ${param.name}.")))
	useKey = key(expand.UseKind, "Adds one copy of a Component's documents. Its labels, site and after pass to them.",
		key("metadata", "Names it.", key("name", "What the component's documents see as ${param.name}."), siteKey, labelsKey),
		forEachKey, letKey, whenKey, afterKey,
		key("spec", "The component and its parameters.",
			key("component", "The name of a Component in these files."),
			key("params", "Values for its parameters.")))
)

// DocumentKeys are those that an object's document has beside apiVersion, kind and spec.
func DocumentKeys() []Key {
	return []Key{metadataKey, forEachKey, letKey, whenKey, afterKey, waitForKey, ownershipKey, absentKey}
}

var (
	envKey      = key("env", "In place of a secret or a long text: {env: NAME} reads that environment variable.")
	fileKey     = key("file", "In place of a secret or a long text: {file: PATH} reads that file, relative to this one.")
	templateKey = key("template", "In place of a secret or a long text: {template: PATH} fills in a file in the syntax of Terraform's templatefile.")
	withKey     = key("with", "Beside {template: PATH}: the values for that template. One may be a secret, another template, or an addressOf.")
	encodeKey   = key("encode", "Beside env, file or template: encodes the text as base64 or gzip+base64 before it is sent.")
	versionKey  = key("version", "Beside env, file or template: any text, such as 2. Change it to have a secret written again where the platform cannot show it.")
	addressKey  = key(addressOfKey, "Under with, in a field that applies at creation: {addressOf: Kind/key} is the first address of that document's object.")
)

// SecretKeys are those that say where a secret or a long text comes from, but for template, which is also a kind.
func SecretKeys() []Key { return []Key{envKey, fileKey, withKey, encodeKey, versionKey, addressKey} }

// OwnKinds are the kinds of invctl/v1.
func OwnKinds() []Key { return []Key{inventoryKey, componentKey, useKey} }
