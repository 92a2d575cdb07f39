package vsphere

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// newerPaths has the version of the API that added each property that not every vCenter has.
// Asking a vCenter for a property that it lacks fails the whole read.
var newerPaths = map[string][]int{
	namespacePath:      {7},
	customizingPath:    {7, 0, 2},
	autoCoresPath:      {8, 0, 0, 1},
	externalFolderPath: {9},
}

// supported leaves out the properties that are newer than this vCenter.
func (c *client) supported(props []types.PropertySpec) []types.PropertySpec {
	var version []int
	for part := range strings.SplitSeq(c.content.About.ApiVersion, ".") {
		number, _ := strconv.Atoi(part) // a suffix such as rc1 counts as 0
		version = append(version, number)
	}
	props = slices.Clone(props)
	for i := range props {
		props[i].PathSet = slices.DeleteFunc(slices.Clone(props[i].PathSet), func(path string) bool {
			return slices.Compare(version, newerPaths[path]) < 0
		})
	}
	return props
}
