package openstack

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var images = &resource{service: api.Glance, path: "images", many: "images"}

var image = kind{
	Kind: spec.Kind{
		Name: "Image", Doc: "An image that servers and volumes are made from.", ReferenceOnly: true,
	},
	fields: []field{
		bind("name", spec.Field{Name: spec.NameField, Doc: "The name in Glance."}),
		bind("status", fact("status", spec.Text, "Its state in Glance. Only an active image can be used.")),
		custom(fact("size", spec.Size, "The size of its data.")),
		bind("min_disk", fact("minDisk", spec.Size, "The smallest disk that it can go on.")),
		custom(fact("minMemory", spec.Size, "The least memory that it can run in.")),
		custom(fact("virtualSize", spec.Size, "The size of the disk that it holds, if Glance knows that.")),
		custom(fact(offeredSince, spec.Text, "When it was made, if newest: may choose it: it is active, not hidden, and no other project's community image.")),
	},
	collection: images,
	list:       listImages,
	read: func(r *reader, found record, object *backends.Object) error {
		object.Values["size"], object.Values["virtualSize"] = found.size("size", 1), found.size("virtual_size", 1)
		object.Values["minMemory"] = found.size("min_ram", spec.MiB)
		if found.text("status") == "active" && imageRank(r, found) == 0 {
			object.Values[offeredSince] = found.text("created_at")
		}
		return nil
	},
}

// offeredSince is the fact by which newest:GLOB chooses.
const offeredSince = "offeredSince"

func imageField(flags spec.Flags, doc string) spec.Field {
	field := reference("image", "Image", flags|spec.Weak, doc+" newest:GLOB is the newest image whose name matches, and applies only at creation.")
	field.Facts, field.Newest = []string{"status", "size", "virtualSize", "minDisk", "minMemory", offeredSince}, offeredSince
	return field
}

func checkImageActive(v *review, ref spec.Ref) {
	if status := v.Read(ref).Text("status"); status != "" && status != "active" {
		v.report("image", "the image %s is %s, and only an active one can be used", v.nameOf(ref), status)
	}
}

// imageLists are the filters that together give every image. Glance's own page is 25.
var imageLists = []url.Values{
	{"limit": {"1000"}},
	{"limit": {"1000"}, "visibility": {"all"}, "os_hidden": {"true"}},
	{"limit": {"1000"}, "visibility": {"community"}},
}

// imageRanks are in the order of their right to a name: old builds are hidden, and anybody can offer a community image.
var imageRanks = []string{"listed", "hidden", "community", "hidden community"}

func imageRank(r *reader, found record) int {
	rank := 0
	if found.flag("os_hidden") {
		rank++
	}
	if found.text("visibility") == "community" && found.text("owner") != r.Project {
		rank += 2
	}
	return rank
}

// listImages calls a hidden image "debian (hidden)" if one of a better rank is called "debian".
func listImages(r *reader) ([]record, error) {
	all, err := inParallel(imageLists, len(imageLists), func(filter url.Values) ([]record, error) {
		listed, err := r.list(r.ctx, images, filter)
		if filter.Has("visibility") && api.HasStatus(err, http.StatusBadRequest, http.StatusForbidden) {
			return nil, nil // an older Glance has no such list
		}
		return listed, err
	})
	// An administrator sees every project's private images.
	all = slices.DeleteFunc(distinct(all), func(found record) bool {
		return found.text("visibility") == "private" && found.text("owner") != r.Project
	})
	slices.SortStableFunc(all, func(a, b record) int { return imageRank(r, a) - imageRank(r, b) })
	best := map[string]int{}
	for _, found := range all {
		name, rank := found.text("name"), imageRank(r, found)
		if first, taken := best[name]; taken && first < rank {
			found["name"] = name + " (" + imageRanks[rank] + ")"
		} else {
			best[name] = rank
		}
	}
	return all, err
}
