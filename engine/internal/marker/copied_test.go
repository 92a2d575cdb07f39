package marker

import (
	"testing"

	"github.com/invctl/invctl/backends"
)

func TestCopyOfAnUnfinishedObject(t *testing.T) {
	unfinished := Marker{Inventory: "prod", Kind: "VM", Key: "web"}
	for name, c := range map[string]struct {
		marker Marker
		copied bool
		want   Status
	}{
		"the original":         {unfinished, false, Owned},
		"its copy":             {unfinished, true, Copy},
		"a copy, once adopted": {unfinished.WithID("7"), true, Owned},
	} {
		object := &backends.Object{Kind: "VM", ID: "7", Marker: c.marker.String(), Copied: c.copied}
		if _, got := Classify(object, "prod"); got != c.want {
			t.Errorf("%s is %s, want %s", name, got, c.want)
		}
	}
}
