package openstack

import (
	"net/url"
	"slices"

	"github.com/invctl/invctl/spec"
)

var images = &resource{service: glance, path: "images", many: "images"}

var image = kind{
	Kind: spec.Kind{
		Name: "Image", Doc: "An image that servers and volumes are made from.", ReferenceOnly: true,
		Fields: []spec.Field{{Name: spec.NameField, Doc: "The name in Glance."}},
	},
	api: images,
	list: func(r *reader) ([]record, error) {
		listed, err := r.listed(images, url.Values{"limit": {"1000"}}) // Glance's own page is 25
		// An administrator sees every project's private images.
		return slices.DeleteFunc(slices.Clone(listed), func(found record) bool {
			return found.text("visibility") == "private" && found.text("owner") != r.project
		}), err
	},
}
