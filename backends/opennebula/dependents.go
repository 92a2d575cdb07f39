package opennebula

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// dependency is one way in which the objects of a pool need those of another kind. oned checks few of them before
// a delete, and many are in no field: a template's DISK=[IMAGE="base"] needs the image that its owner calls base.
//
// uses returns IDs, or the other keys that keysOf gives an object.
type dependency struct {
	pool *pool
	uses func(dependent *node) []string
}

// dependencies are listed by the kind that is needed.
var dependencies = map[string][]dependency{
	"Cluster": {{networkTemplatePool, idsAt("TEMPLATE/CLUSTER_IDS")}},
	"Host":    {{vmGroupPool, idsAt("ROLES/ROLE/HOST_AFFINED", "ROLES/ROLE/HOST_ANTI_AFFINED")}, ofRouterVMs(hostOf)},
	"Datastore": {
		{vmPool, func(vm *node) []string { return []string{lastPlacement(vm).get("DS_ID")} }},
		{imagePool, idsAt("DATASTORE_ID")},
		{backupJobPool, idsAt("TEMPLATE/DATASTORE_ID")},
	},
	"VirtualNetwork": {
		{templatePool, networksOf},
		{vmPool, networksOf},
		{routerPool, networksOf},
		{networkPool, idsAt("PARENT_NETWORK_ID")},
		{servicePool, func(document *node) []string { return readService(document).networks(false) }},
	},
	"SecurityGroup": {
		{networkPool, idsAt("TEMPLATE/SECURITY_GROUPS", "AR_POOL/AR/SECURITY_GROUPS")},
		{networkTemplatePool, idsAt("TEMPLATE/SECURITY_GROUPS", "TEMPLATE/AR/SECURITY_GROUPS")},
		{templatePool, securityGroupsOf},
		{vmPool, securityGroupsOf},
		{routerPool, securityGroupsOf},
	},
	"Image":   {{templatePool, imagesOfTemplate}, {vmPool, filesOfVM}, ofRouterVMs(idsAt("TEMPLATE/DISK/IMAGE_ID"))},
	"VMGroup": {{templatePool, vmGroupsOf}, {vmPool, vmGroupsOf}},
	"Template": {
		{routerPool, idsAt("TEMPLATE/TEMPLATE_ID")},
		{servicePool, templatesOfService},
		{serviceTemplatePool, templatesOfService},
	},
	"User":  belongings("UID"),
	"Group": belongings("GID"),
}

var ownedPools = []*pool{
	datastorePool, networkPool, securityGroupPool, imagePool, templatePool, vmPool,
	routerPool, vmGroupPool, networkTemplatePool, backupJobPool, marketplacePool, appliancePool, servicePool, serviceTemplatePool,
	// OneProvision keeps providers as type 102 and provisions as 103; OneForm, as 103 and 104.
	documentPool("Document", 102), documentPool("Document", 103), documentPool("Document", 104),
	documentPool("KubernetesCluster", 120), documentPool("KubernetesGroup", 121),
}

func belongings(path string) (all []dependency) {
	for _, p := range ownedPools {
		all = append(all, dependency{p, idsAt(path)})
	}
	return all
}

// addDependents lists in Contents the objects that a delete would break. The objects are of one kind, and have their Native.
func (r *reading) addDependents(objects []backends.Object) error {
	byKey := map[string][]*backends.Object{}
	for i := range objects {
		for _, key := range keysOf(objects[i].Native.(*node)) {
			byKey[key] = append(byKey[key], &objects[i])
		}
	}
	for _, d := range dependencies[objects[0].Kind] {
		dependents, err := r.list(d.pool)
		if err != nil {
			return err
		}
		for _, dependent := range dependents.elements {
			for _, key := range d.uses(dependent) {
				for _, needed := range byKey[key] {
					if err := r.addDependent(needed, d.pool, dependent); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

func (r *reading) addDependent(needed *backends.Object, p *pool, dependent *node) error {
	router, err := r.routerFor(dependent)
	if router != nil {
		p, dependent = routerPool, router
	}
	ref := spec.Ref{Kind: p.kind, ID: dependent.get("ID"), Name: dependent.get("NAME")}
	if last := len(needed.Contents) - 1; last < 0 || needed.Contents[last] != ref && (p != routerPool || !slices.Contains(needed.Contents, ref)) {
		needed.Contents = append(needed.Contents, ref)
	}
	return err
}

// keysOf returns all the ways to name an object. No name holds a slash or a colon.
func keysOf(element *node) []string {
	name := element.get("NAME")
	keys := []string{element.get("ID"), element.get("UID") + "/" + name, element.get("UNAME") + ":" + name}
	if element.name == imagePool.element && word(imageTypes, element.get("TYPE")) == "context" {
		keys = append(keys, "file "+element.get("SOURCE"))
	}
	return keys
}

// keyIn returns the key of the IMAGE or NETWORK that a vector names. A name without an owner is taken for one of the
// dependent's own owner, who is the likeliest to instantiate it.
func keyIn(vector *node, noun string, dependent *node) []string {
	keys, name := []string{vector.get(noun + "_ID")}, vector.get(noun)
	switch owner := vector.get(noun + "_UNAME"); {
	case name == "", dependent.name == vmPool.element: // a VM's names have been resolved
		return keys
	case owner != "" && vector.get(noun+"_UID") == "":
		return append(keys, owner+":"+name)
	}
	return append(keys, cmp.Or(vector.get(noun+"_UID"), dependent.get("UID"))+"/"+name)
}

func idsAt(paths ...string) func(*node) []string {
	return func(element *node) (ids []string) {
		for _, path := range paths {
			ids = append(ids, splitIDs(strings.Join(element.texts(path), ","))...)
		}
		return ids
	}
}

func interfacesOf(element *node) []*node {
	attributes := element.first("TEMPLATE")
	return slices.Concat(attributes.all("NIC"), attributes.all("NIC_ALIAS"), attributes.all("NIC_DEFAULT"), attributes.all("PCI"))
}

func networksOf(element *node) (keys []string) {
	for _, nic := range interfacesOf(element) {
		keys = append(keys, keyIn(nic, "NETWORK", element)...)
	}
	return keys
}

func securityGroupsOf(element *node) (ids []string) {
	for _, nic := range interfacesOf(element) {
		ids = append(ids, splitIDs(nic.get("SECURITY_GROUPS"))...)
	}
	return ids
}

func templatesOfService(document *node) []string { return readService(document).templates() }

var (
	fileVariablePattern = regexp.MustCompile(`(?i)\$FILE\[([^\]]*)\]`)
	argumentPattern     = regexp.MustCompile(`(\w+)\s*=\s*(?:"([^"]*)"|([^,\s]+))`)
	// contextFilePattern matches one file of a VM's FILES_DS, which oned has turned into SOURCE:'NAME'.
	contextFilePattern = regexp.MustCompile(`(\S+):'[^']*'`)
)

// imagesOfTemplate also reads variables such as $FILE[IMAGE="init.sh", IMAGE_UNAME=ops].
func imagesOfTemplate(template *node) (keys []string) {
	attributes := template.first("TEMPLATE")
	vectors := attributes.all("DISK")
	for _, path := range []string{"CONTEXT/FILES_DS", "OS/KERNEL_DS", "OS/INITRD_DS"} {
		for _, variable := range fileVariablePattern.FindAllStringSubmatch(attributes.get(path), -1) {
			file := &node{}
			for _, argument := range argumentPattern.FindAllStringSubmatch(variable[1], -1) {
				file.set(strings.ToUpper(argument[1]), argument[2]+argument[3])
			}
			vectors = append(vectors, file)
		}
	}
	for _, vector := range vectors {
		keys = append(keys, keyIn(vector, "IMAGE", template)...)
	}
	return keys
}

// filesOfVM returns the images that a VM needs for its next boot, and that oned does not count as in use.
func filesOfVM(vm *node) []string {
	keys := idsAt("TEMPLATE/OS/KERNEL_DS_ID", "TEMPLATE/OS/INITRD_DS_ID")(vm)
	for _, file := range contextFilePattern.FindAllStringSubmatch(vm.get("TEMPLATE/CONTEXT/FILES_DS"), -1) {
		keys = append(keys, "file "+file[1])
	}
	return keys
}
