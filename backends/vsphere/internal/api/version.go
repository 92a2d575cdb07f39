package api

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// supported leaves out the properties that are newer than this vCenter.
func (c *Client) supported(props []types.PropertySpec) []types.PropertySpec {
	var version []int
	for part := range strings.SplitSeq(c.Content.About.ApiVersion, ".") {
		number, _ := strconv.Atoi(part) // a suffix such as rc1 counts as 0
		version = append(version, number)
	}
	props = slices.Clone(props)
	for i := range props {
		props[i].PathSet = slices.DeleteFunc(slices.Clone(props[i].PathSet), func(path string) bool {
			return slices.Compare(version, c.newer[path]) < 0
		})
	}
	return props
}
