package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/planner"
	"github.com/invctl/invctl/spec"
)

// accountsSchema has users with a primary team, and badges that the platform also gives to everybody unasked.
func accountsSchema() *spec.Schema {
	name := spec.Field{Name: spec.NameField}
	holders := spec.Field{Name: "users", Type: spec.Links, Flags: spec.Members, To: []string{"User"}}
	return &spec.Schema{Name: "accounts", Kinds: []*spec.Kind{
		{Name: "Team", MarkerLimit: 255, Fields: []spec.Field{name, holders}},
		{Name: "Badge", MarkerLimit: 255, Fields: []spec.Field{name, holders}},
		{Name: "User", MarkerLimit: 255, Fields: []spec.Field{
			name,
			{Name: "team", Type: spec.Reference, To: []string{"Team"}},
			{Name: "teams", Type: spec.Links, To: []string{"Team"}, Mirror: "users", Includes: "team"},
			{Name: "badges", Type: spec.Links, Flags: spec.AtCreate | spec.DefaultAnyway, To: []string{"Badge"}, Mirror: "users", Default: spec.Ref{ID: "all"}},
		}},
		{Name: "Desk", MarkerLimit: 255, Fields: []spec.Field{name, {Name: "user", Type: spec.Reference, To: []string{"User"}}}},
	}}
}

func TestImpliedLinks(t *testing.T) {
	tests := []struct {
		name, document string
		interrupted    bool
		want           []string
		refusal        string
	}{
		{name: "an exclusive list keeps the primary", document: "kind: User\nmetadata: {name: ann}\nspec: {teams: []}\nownership: {teams: exclusive}"},
		{name: "so does the group's", document: "kind: Team\nmetadata: {name: red}\nspec: {users: []}\nownership: {users: exclusive}"},
		{name: "absent cannot remove it", document: "kind: User\nmetadata: {name: ann}\nabsent: {teams: [red]}", refusal: "since that is its team"},
		{name: "a new primary replaces the old", document: "kind: User\nmetadata: {name: ann}\nspec: {team: blue}",
			want: []string{"link ann blue", "unlink ann red", "update ann"}},
		{name: "unless that is declared", document: "kind: User\nmetadata: {name: ann}\nspec: {team: blue, teams: [red]}",
			want: []string{"link ann blue", "update ann"}},
		{name: "a new member leaves the default", document: "kind: User\nmetadata: {name: bob}\nspec: {badges: [gold]}",
			want: []string{"create bob", "link bob gold", "unlink bob all"}},
		{name: "before anything refers to it", want: []string{"create bob", "create desk", "link bob gold", "unlink bob all"},
			document: "kind: User\nmetadata: {name: bob}\nspec: {badges: [gold]}\n---\napiVersion: accounts/v1\nkind: Desk\nmetadata: {name: desk}\nspec: {user: bob}"},
		{name: "unless it declares it", document: "kind: User\nmetadata: {name: bob}\nspec: {badges: [all]}", want: []string{"create bob", "link bob all"}},
		{name: "or declares none", document: "kind: User\nmetadata: {name: bob}", want: []string{"create bob"}},
		{name: "a finished member stays", document: "kind: User\nmetadata: {name: ann}\nspec: {badges: [gold]}", want: []string{"link ann gold"}},
		{name: "an interrupted one leaves", document: "kind: User\nmetadata: {name: ann}\nspec: {badges: [gold]}", interrupted: true,
			want: []string{"link ann gold", "unlink ann all", "update ann"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			schema := accountsSchema()
			text := "apiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: staff}\n---\napiVersion: accounts/v1\n" + test.document
			files, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, []*spec.Schema{schema})
			if err != nil {
				t.Fatal(err)
			}
			site := &live.Site{Name: "accounts", Schema: schema}
			site.Add(planner.Survey(files, site.Name, schema, planner.Options{}), accounts(test.interrupted))
			p, err := planner.New(files, []*live.Site{site}, planner.Options{})
			if err != nil || test.refusal != "" {
				if test.refusal == "" || !strings.Contains(fmt.Sprint(err), test.refusal) {
					t.Fatalf("got the error %v, want %q", err, test.refusal)
				}
				return
			}
			var got []string
			for _, op := range p.Operations {
				line := fmt.Sprint(op.Action, " ", op.Name)
				if op.Group != nil {
					line += " " + op.Group.Name
				}
				got = append(got, line)
			}
			if leaves := slices.Index(got, "unlink ann red"); leaves >= 0 && leaves < slices.Index(got, "update ann") {
				t.Errorf("the user leaves its primary team before it has another: %q", got)
			}
			if refers := slices.Index(got, "create desk"); refers >= 0 && !slices.Contains(p.Operations[refers].DependsOn, 1+slices.Index(got, "unlink bob all")) {
				t.Errorf("the desk does not wait for its user to leave the default: %q", got)
			}
			if slices.Sort(got); !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

// accounts has ann, whose primary team is red, with the badge that everybody gets.
func accounts(interrupted bool) []backends.Object {
	mark := marker.Marker{Inventory: "staff", Kind: "User", Key: "ann"}
	if !interrupted {
		mark = mark.WithID("ann")
	}
	ann := []any{spec.Ref{Kind: "User", ID: "ann"}}
	return []backends.Object{
		{Kind: "Team", ID: "red", Values: spec.Values{"name": "red", "users": ann}},
		{Kind: "Team", ID: "blue", Values: spec.Values{"name": "blue"}},
		{Kind: "Badge", ID: "all", Values: spec.Values{"name": "all", "users": ann}},
		{Kind: "Badge", ID: "gold", Values: spec.Values{"name": "gold"}},
		{Kind: "User", ID: "ann", Marker: mark.String(), Values: spec.Values{"name": "ann", "team": spec.Ref{Kind: "Team", ID: "red"}}},
	}
}
