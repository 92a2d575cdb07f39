package change

import (
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/spec"
)

func TestGuards(t *testing.T) {
	const allowed severity = 0
	unowned := func(o *bind.Object) { o.Status = marker.Unowned }
	for name, c := range map[string]struct {
		alter                           func(*bind.Object)
		prune, replace, delete, unowned severity
	}{
		"owned":             {func(*bind.Object) {}, allowed, allowed, allowed, allowed},
		"protected":         {func(o *bind.Object) { o.Marker.Protect = true }, silent, refusal, refusal, refusal},
		"protection lifted": {func(o *bind.Object) { o.Marker.Protect, o.Doc.Protect = true, new(false) }, allowed, allowed, allowed, allowed},
		"built in":          {func(o *bind.Object) { o.Live.Builtin = true }, silent, refusal, warning, warning},
		"interrupted":       {func(o *bind.Object) { o.Marker.ID = "" }, warning, allowed, allowed, allowed},
		"pinned":            {func(o *bind.Object) { o.Doc.ID = "1" }, allowed, refusal, allowed, allowed},
		"pruned by another": {func(o *bind.Object) { o.Live.PrunedBy = "user alice" }, silent, allowed, allowed, allowed},
		"perhaps another's": {func(o *bind.Object) { o.OwnerInDoubt = true }, allowed, refusal, warning, warning},
		"unowned":           {unowned, silent, refusal, warning, allowed},
		"a copy":            {func(o *bind.Object) { o.Status = marker.Copy }, silent, refusal, warning, allowed},
		"foreign":           {func(o *bind.Object) { o.Status = marker.Foreign }, silent, refusal, warning, warning},
		"managed elsewhere": {func(o *bind.Object) { o.Live.ManagedBy = "Kubernetes" }, silent, refusal, warning, warning},
		"unreadable":        {func(o *bind.Object) { o.Live.Unreadable = "it is inaccessible" }, silent, refusal, refusal, refusal},
	} {
		o := &bind.Object{Kind: &spec.Kind{MarkerLimit: 255}, Live: &backends.Object{}, Doc: &spec.Document{}, Status: marker.Owned, Marker: marker.Marker{ID: "1"}}
		c.alter(o)
		got := [...]severity{pruneGuard(o).severity, replaceGuard(o).severity, deleteGuard(o, false).severity, deleteGuard(o, true).severity}
		if want := [...]severity{c.prune, c.replace, c.delete, c.unowned}; got != want {
			t.Errorf("%s: prune, replace, delete and delete --unowned give %v, want %v", name, got, want)
		}
	}
}

func TestOnlyAChildThatNobodyClaimsIsStray(t *testing.T) {
	if !isStrayChild(&bind.Object{Kind: &spec.Kind{MarkerLimit: 255}, Live: &backends.Object{}, Status: marker.Unowned}) {
		t.Error("an unowned child is not stray")
	}
	for name, o := range map[string]*bind.Object{
		"declared":          {Live: &backends.Object{}, Doc: &spec.Document{}},
		"an orphan":         {Live: &backends.Object{}, Status: marker.Owned},
		"built in":          {Live: &backends.Object{Builtin: true}},
		"external":          {Live: &backends.Object{External: true}},
		"managed elsewhere": {Live: &backends.Object{ManagedBy: "Kubernetes"}},
	} {
		if isStrayChild(o) {
			t.Errorf("a child that is %s is stray", name)
		}
	}
}
