package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

func TestMatchGlob(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"*", "VM/a/b", true},
		{"VM/web-*", "VM/web-1", true},
		{"VM/web-*", "VM/db-1", false},
		{"VM/web", "VM/web-1", false},
		{"*/web-?", "VM/web-é", true},
		{"*/web-?", "VM/web-10", false},
		{"*a*b", "xaxbxb", true},
		{`VM/a\*`, "VM/a*", true},
		{`VM/a\*`, "VM/ab", false},
		{`VM/a\*`, "VM/a", false},
		{"VM/[a]", "VM/[a]", true},
		{"", "VM/a", false},
	} {
		if got := plan.MatchGlob(c.pattern, c.text); got != c.want {
			t.Errorf("%q against %q: %t", c.pattern, c.text, got)
		}
	}
}

func TestParsePattern(t *testing.T) {
	schemas := []*spec.Schema{
		{Name: "a", Kinds: []*spec.Kind{{Name: "VirtualMachine", ShortNames: []string{"vm"}}, {Name: "TagCategory"}, {Name: "Switch", ShortNames: []string{"x"}}}},
		{Name: "b", Kinds: []*spec.Kind{{Name: "VirtualMachine"}, {Name: "Port", ShortNames: []string{"x"}}}},
		{Name: "c", Kinds: []*spec.Kind{{Name: "Port", ShortNames: []string{"x"}}}},
	}
	for text, want := range map[string]string{
		"vms":                 "VirtualMachine",
		"VIRTUALMACHINE/a/b*": "VirtualMachine/a/b*",
		"tagcategories":       "TagCategory",
		"switches":            "Switch",
		"b/x/eth0":            "b/Port/eth0",
		"x":                   `"x" could be a/Switch or b/Port or c/Port: write one of those`,
		"VirtualMachin":       `unknown kind "VirtualMachin": did you mean VirtualMachine?`,
		"vm/":                 `"vm/" has no name after the slash: write Kind, Kind/name or 'Kind/*'`,
	} {
		pattern, err := plan.ParsePattern(text, schemas)
		got := pattern.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestConsent(t *testing.T) {
	p := &plan.Plan{Operations: []plan.Operation{
		{Kind: "VM", Name: "gone", Effect: spec.DataLoss},
		{Kind: "VM", Name: "both", Effect: spec.DataLoss, Changes: []plan.Change{{Effect: spec.Restart}, {Effect: spec.DataLoss}}},
		{Kind: "VM", Name: "it's *", Effect: spec.Restart},
		{Kind: "VM", Name: "calm", Effect: spec.Live},
	}}
	missing := p.Missing(plan.Consent{})
	want := []string{"--allow-restart VM/both", `--allow-restart 'VM/it'\''s \*'`, "--allow-data-loss VM/gone", "--allow-data-loss VM/both"}
	if !slices.Equal(missing.Flags(), want) {
		t.Errorf("got %q, want %q", missing.Flags(), want)
	}
	if err := p.Check(missing); err != nil {
		t.Errorf("the consent that the plan asked for is not enough: %v", err)
	}
	if err := p.Check(plan.Consent{Restart: []string{"*"}, DataLoss: []string{"VM/g*"}}); err == nil || !strings.HasSuffix(err.Error(), "needs --allow-data-loss VM/both") {
		t.Errorf("got %v", err)
	}
}
