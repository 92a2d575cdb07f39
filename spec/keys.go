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
	letKey     = key("let", "Names computed values, for ${let.NAME}. Here ${…} is an HCL expression, with Terraform's pure functions.")
	whenKey    = key("when", `A condition, such as ${var.env == "prod"}. If it is false the document does not exist, so --prune deletes its object.`)
	afterKey   = key("after", "The documents, as Kind/name or Kind/glob, whose creates and updates come before this one's.")
	siteKey    = key("site", "The site, where the platform has several.")
	labelsKey  = key("labels", "For -l and for Ansible's groups. Not sent to the platform.")

	metadataKey = key("metadata", "Says which object the document is about.",
		key("name", "The key: unique per site and kind, and what other documents refer to."),
		siteKey,
		key("id", "Pins the live object with this ID."),
		key("renamedFrom", "The former metadata.name."),
		key("protect", "Never delete the object, even after this document is gone. Only false lifts it."),
		labelsKey)
	ownershipKey = key("ownership", "Who decides each field: shared, exclusive or initial.")
	absentKey    = key("absent", "The keys, parts and links to remove, by field.")
	waitForKey   = key("waitFor", "When a VM's guest is ready, after each create, start and restart: guest, address, {address: NETWORK} or {port: NUMBER}.")

	inventoryKey = key(inventoryKind, "Names the owner of what invctl creates, and holds variables and sites. Every document sees its let.",
		key("metadata", "Names it.", key("name", "The owner written on what invctl creates: one name per environment.")),
		letKey,
		key("spec", "Its variables and sites.",
			key("vars", "Values for ${var.NAME}, which --var-file and --var override."),
			key("lock", "platform has each command that writes take a lease on every site, which keeps out runs on other machines. The default is local."),
			key("sites", "Endpoints, by name. invctl explain BACKEND lists a site's options.")))
	componentKey = key(expand.ComponentKind, "A set of documents with parameters. Each Use puts them in once.",
		key("metadata", "Names it.", key("name", "What a Use calls it.")),
		letKey,
		key("spec", "Its parameters and documents.",
			key("required", "The parameters that each Use must give."),
			key("params", "The other parameters, with their defaults."),
			key("documents", "Objects and further Uses. They see ${param.NAME}, and the Use's name as ${param.name}.")))
	useKey = key(expand.UseKind, "Puts in the documents of a Component. Its labels, site and after pass to them.",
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
	encodeKey   = key("encode", "Beside env, file or template: base64 or gzip+base64, which is done to the text before it is sent.")
	addressKey  = key(addressOfKey, "Under with, in a field that applies at creation: {addressOf: Kind/key} is the first address of that document's object.")
)

// SecretKeys are those that say where a secret or a long text comes from, but for template, which is also a kind.
func SecretKeys() []Key { return []Key{envKey, fileKey, withKey, encodeKey, addressKey} }

// OwnKinds are the kinds of invctl/v1.
func OwnKinds() []Key { return []Key{inventoryKey, componentKey, useKey} }
