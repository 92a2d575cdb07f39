package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// These tests follow each piece of advice that a plan gives, to see that it loses nothing. They are cases 54 and 55.

var releasing = engine.Options{Mode: engine.ReleaseMode}

func only(options engine.Options, patterns []engine.Pattern) engine.Options {
	options.Only = patterns
	return options
}

func (h *harness) expectIDs(kind string, want ...string) {
	h.t.Helper()
	var got []string
	for _, object := range h.Objects(kind) {
		got = append(got, object.ID)
	}
	if !slices.Equal(got, want) {
		h.t.Fatalf("the objects of kind %s are %q, want %q", kind, got, want)
	}
}

func (h *harness) putOwned(kind, id, key, markedID string) {
	h.Put(backends.Object{Kind: kind, ID: id, Marker: "invctl:1:ours:" + kind + ":" + key + ":::" + markedID, Values: spec.Values{"name": key}})
}

func TestAStrayDoubleIsDeletedAlone(t *testing.T) {
	h := newHarness(t)
	h.putOwned("Network", "kept", "db", "kept")
	h.putOwned("Network", "stray", "db", "")
	text := manifest("ours", "Network db,id:kept")
	h.expectRefusal(text, only(deleting, h.patterns("Network/db")), "names 2 objects", "Network/id:stray")
	h.expectRefusal(text, only(releasing, h.patterns("Network/db")), "names 2 objects")
	h.mustApply(text, only(deleting, h.advised(h.mustPlan(text, pruning).Warnings[0].Message, "invctl delete")))
	h.expectIDs("Network", "kept")
}

func TestAnIDIsTheWayOutOfADouble(t *testing.T) {
	h := newHarness(t)
	h.putOwned("Network", "a", "db", "a")
	h.putOwned("Network", "b", "db", "b")
	if p := h.mustApply(manifest("ours", "Network db"), only(deleting, h.patterns("Network/id:b"))); len(p.Orphans) > 0 {
		t.Errorf("the one that stays is called an orphan: %v", p.Orphans)
	}
	h.expectIDs("Network", "a")
}

func TestAKeyThatIsAnothersMarkerCanBeReleased(t *testing.T) {
	h := newHarness(t)
	h.putOwned("Network", "a", "db", "a")
	text := manifest("ours", "Network db,id:'"+h.Add("Network", "db", nil).ID+"'")
	_, err := h.plan(text, adopting)
	h.mustApply(text, only(releasing, h.advised(fmt.Sprint(err), "invctl release")))
	h.expectSteps(text, adopting, "adopt Network/db")
}

func TestAFailedObjectCanBeMadeAgain(t *testing.T) {
	h := newHarness(t)
	h.putOwned("Network", "a", "db", "a")
	h.Change(spec.Ref{Kind: "Network", ID: "a"}, func(object *backends.Object) { object.Failure = "it has failed" })
	text := manifest("ours", "Network db")
	h.mustApply(text, only(deleting, h.advised(h.mustPlan(text, plainly).Warnings[0].Message, "invctl delete")))
	h.expectSteps(text, plainly, "create Network/db")
}

func TestALateRenamedFromNeverPrunesTheOriginal(t *testing.T) {
	h := newHarness(t)
	h.putOwned("Network", "original", "old", "original")
	h.mustApply(manifest("ours", "Network new"), plainly)
	text := manifest("ours", "Network new,renamedFrom:old")
	h.expectRefusal(text, pruning, "both keys have an object")
	_, err := h.plan(text, plainly)
	h.mustApply(text, only(deleting, h.advised(fmt.Sprint(err), "invctl delete")))
	h.expectSteps(text, pruning, "update Network/new")
	h.expectIDs("Network", "original")
}

func TestAnOrphanIsAdvisedOnlyWhereItIsTheOneChoice(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Network a"), plainly)
	h.expectWarnings(h.mustPlan(manifest("ours", "Network x"), plainly), "add metadata.renamedFrom: a")
	h.expectWarnings(h.mustPlan(manifest("ours", "Network x", "Network y"), plainly), "that one's key", "that one's key")
	h.expectSteps(manifest("ours", "Network x,renamedFrom:a", "Network y"), pruning, "update Network/x", "create Network/y")
}

func TestARestoredCopyIsOfferedInPlaceOfACreate(t *testing.T) {
	h := newHarness(t)
	h.Put(backends.Object{Kind: "VM", ID: "copy", Marker: "invctl:1:ours:VM:db:::gone", Values: spec.Values{"name": "from-tape"}})
	h.expectWarnings(h.mustPlan(manifest("ours", "VM db"), plainly), `set metadata.id to "copy" and run with --adopt`)
	h.expectSteps(manifest("ours", "VM db,id:copy"), adopting, "adopt VM/db", "update VM/db")
	h.expectSteps(manifest("ours", "VM db"), pruning)
}

func TestACreateWarnsOfLookAlikes(t *testing.T) {
	for name, alike := range map[string]bool{
		"WEB-1": true, "web_01": true, "web 1 ": true, "web1.example.com": true, "web-1_restored_20260412": true, "web-1 (1)": true,
		"Copy of web-1": true, "web-1-old": true, "web-10": false, "web-2": false, "web": false, "web-1-db": false, "web-1-older": false,
	} {
		h := newHarness(t)
		other := h.Add("VM", name, nil)
		if p := h.mustPlan(manifest("ours", "VM web-1"), plainly); alike {
			h.expectWarnings(p, `set metadata.id to "`+other.ID+`"`)
			h.expectSteps(manifest("ours", "VM web-1,id:'"+other.ID+"'"), plainly, "update VM/web-1")
		} else {
			h.expectWarnings(p)
		}
	}
}

func TestARenamedInventoryIsToldHowToRebind(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("old", "VM web", "VM db"), plainly)
	text := manifest("new", "VM web", "VM db")
	h.expectWarnings(h.expectSteps(text, plainly), "run invctl release with the name old, and then invctl apply --adopt")
	h.mustApply(manifest("new", "VM more"), plainly)
	h.expectWarnings(h.expectSteps(text+manifest("", "VM more"), plainly), "If the Inventory was renamed")
	h.expectWarnings(h.mustApply(manifest("old", "VM web", "VM db"), releasing))
	h.expectSteps(text, adopting, "adopt VM/db", "adopt VM/web")
	h.expectWarnings(h.expectSteps(text, plainly))
}

func TestAReleaseSaysWhatOnlyTheMarkerHeld(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("old", "VM db,protect:true"), plainly)
	db := h.ref("VM", "db")
	h.Set(db, spec.NameField, "drifted")
	h.expectWarnings(h.mustApply(manifest("old", "VM db"), releasing), "state metadata.protect: true", `set metadata.id to "`+db.ID+`"`)
	h.expectSteps(manifest("new", "VM db,protect:true,id:'"+db.ID+"'"), adopting, "adopt VM/db", "update VM/db")
}

// twoServers is a backend whose sites lead, by their url, to one of several platforms.
type twoServers map[string]*memory.Platform

func (s twoServers) Schema() *spec.Schema { return s["x"].Schema() }

func (s twoServers) Connect(ctx context.Context, site backends.Site) (backends.Conn, error) {
	return s[site.Options.Text("url")].Connect(ctx, site)
}

// onTwoServers declares web on site a and db on site b, given their URLs.
func onTwoServers(a, b string) string {
	return "- {apiVersion: invctl/v1, kind: Inventory, metadata: {name: ours}, spec: {sites: {a: {backend: memory, url: " + a +
		"}, b: {backend: memory, url: " + b + "}}}}\n" + manifest("", "VM web,site:a", "VM db,site:b")
}

func TestAnIDThatTwoSitesHaveNamesNeither(t *testing.T) {
	h := newHarness(t)
	h.backend = twoServers{"x": h.Platform, "y": memory.New(h.Schema())}
	text := onTwoServers("x", "y")
	h.mustApply(text, plainly)
	byID := h.patterns("VM/id:" + h.ref("VM", "web").ID)
	for _, options := range []engine.Options{only(deleting, byID), {Replace: byID}, {Targets: byID}} {
		h.expectRefusal(text, options, "names 2 objects", "a/"+byID[0].String()+" (web)")
	}
	h.applyOptions.Consent.DataLoss = []string{byID[0].String()}
	h.expectRefusal(text, deleting, "--allow-data-loss VM/web --allow-data-loss VM/db")
	byID[0].Site = "b"
	h.expectSteps(text, only(deleting, byID), "delete VM/db")
}

func TestExchangedSitesStopAPrune(t *testing.T) {
	h := newHarness(t)
	h.backend = twoServers{"x": h.Platform, "y": memory.New(h.Schema())}
	h.mustApply(onTwoServers("x", "y"), plainly)
	h.expectRefusal(onTwoServers("y", "x"), pruning, "as if their URLs were exchanged", "apply without --prune first")
	h.expectText(describe(h.expectSteps(onTwoServers("y", "x"), plainly, "create VM/web", "create VM/db")), []string{"while its key is an orphan on site b"})
	h.expectSteps(onTwoServers("y", "x"), pruning, "delete VM/db", "delete VM/web")
}

func TestAnIDWorksWhereverAKeyDoes(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "VM web", "VM db"), plainly)
	byID := h.patterns("VM/id:" + h.ref("VM", "web").ID)
	text := manifest("ours", "VM web {note: x}", "VM db {note: x}")
	h.expectText(h.export(engine.Query{Patterns: byID}, engine.ExportOptions{}), []string{"web"}, "db")
	if got := steps(h.mustPlan(text, engine.Options{Targets: byID})); !slices.Equal(got, []string{"update VM/web"}) {
		t.Errorf("--target plans %q", got)
	}
	h.applyOptions.Consent.DataLoss = []string{"VM/id:" + h.ref("VM", "db").ID}
	h.expectRefusal(text, engine.Options{Replace: byID}, "--allow-data-loss VM/web")
	h.applyOptions.Consent.DataLoss = []string{byID[0].String()}
	h.expectSteps(text, engine.Options{Replace: byID}, "update VM/db", "update VM/web", "create VM/web", "delete VM/web")
	h.expectRefusal(text, engine.Options{Targets: byID}, "matches nothing")
}

func TestAKindWithNoMarkerIsNotToldToReplace(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Category c {single: true}"), plainly)
	text := manifest("ours", "Category c {single: false}")
	h.expectRefusal(text, engine.Options{Replace: h.patterns("Category/c")}, "no room for a marker: run invctl delete")
	_, err := h.plan(text, plainly)
	h.expectError(err, "--unowned and apply again")
	h.mustApply(text, engine.Options{Mode: engine.DeleteMode, Unowned: true, Only: h.advised(err.Error(), "invctl delete")})
	h.expectSteps(text, plainly, "create Category/c")
}
