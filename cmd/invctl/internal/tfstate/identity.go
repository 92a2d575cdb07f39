package tfstate

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/invctl/invctl/engine"
)

// evidence is what a state knows of an object besides an ID that repeats between servers.
// Every vCenter has a vm-42 and every OpenNebula a cluster 100, so the ID alone may find a stranger.
type evidence struct {
	what   string // "UUID", "name" or "public key"
	stated string // it is never printed
	live   func(engine.Item) string
}

// evidenceOf returns nil for a resource whose ID is unique in the world.
func evidenceOf(resourceType string, a attributes) *evidence {
	byName := func(name string) *evidence {
		return &evidence{"name", name, func(item engine.Item) string { return item.LiveName }}
	}
	switch resourceType {
	case "vsphere_virtual_machine":
		return &evidence{"UUID", cmp.Or(a.text("uuid"), a.text("id")), func(item engine.Item) string { return item.UUID }}
	case "vsphere_tag", "vsphere_tag_category":
		return nil
	case "vsphere_folder":
		_, name := path.Split(strings.TrimRight(a.text("path"), "/"))
		return byName(name)
	case "vsphere_host":
		return byName(a.text("hostname"))
	case "openstack_compute_keypair_v2": // its ID is its name
		return &evidence{"public key", a.text("public_key"), func(item engine.Item) string {
			key, _ := item.Spec["publicKey"].(string)
			return key
		}}
	}
	if strings.HasPrefix(resourceType, "vsphere_") || strings.HasPrefix(resourceType, "opennebula_") {
		return byName(a.text("name"))
	}
	return nil
}

// contradicts reports whether the state describes another object than this one.
func (e *evidence) contradicts(item engine.Item) bool {
	if e == nil || e.stated == "" {
		return false
	}
	stated, live := strings.TrimSpace(e.stated), strings.TrimSpace(e.live(item))
	unescaped, err := url.PathUnescape(stated) // vCenter writes a slash in a name as %2f
	return !strings.EqualFold(stated, live) && (err != nil || unescaped != live)
}

// Match finds each resource's object among the live ones, and gives a Problem to one whose ID leads to another object.
// A state does not say which site an ID belongs to, so one that two sites have is an error.
func (s State) Match(items []engine.Item) error {
	type object struct{ backend, kind, id string }
	byID := map[object][]engine.Item{}
	for _, item := range items {
		key := object{item.Backend, item.Kind, item.LiveID}
		byID[key] = append(byID[key], item)
	}
	var errs []error
	for i := range s {
		r := &s[i]
		found := byID[object{r.Backend, r.Ref.Kind, r.Ref.ID}]
		var sites []string
		for _, item := range found {
			if sites = append(sites, item.Site); !r.evidence.contradicts(item) {
				r.Live = &item
			}
		}
		switch {
		case len(found) == 0:
		case r.Live == nil:
			r.Problem = fmt.Sprintf("its ID leads to %s %q on site %s, whose %s is not the one in the state: "+
				"check that this is the server that Terraform used, and that the state is fresh", r.Ref.Kind, found[0].LiveName, sites[0], r.evidence.what)
		case len(found) > 1:
			errs = append(errs, fmt.Errorf("%s could be on site %s: export one site at a time", r.Address, strings.Join(sites, " or ")))
		case r.evidence != nil && r.evidence.stated == "":
			r.Warnings = append(r.Warnings, fmt.Sprintf("the state has no %s for it, and its ID repeats between servers: check that %s %q is the right object",
				r.evidence.what, r.Ref.Kind, r.Live.LiveName))
		}
	}
	return errors.Join(errs...)
}
