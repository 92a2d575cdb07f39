package planner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/planner"
	"github.com/invctl/invctl/spec"
)

func TestAnExternalGroupIsNotWrittenTo(t *testing.T) {
	for document, refusal := range map[string]string{
		"metadata: {name: ann}\nspec: {teams: [directory]}":                       "",
		"metadata: {name: bob}\nspec: {teams: [directory]}":                       "cannot link User/bob to Team/directory",
		"metadata: {name: ann}\nspec: {teams: []}\nownership: {teams: exclusive}": "cannot unlink User/ann from Team/directory",
	} {
		schema := accountsSchema()
		text := "apiVersion: accounts/v1\nkind: User\n" + document
		files, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, []*spec.Schema{schema})
		if err != nil {
			t.Fatal(err)
		}
		site := &live.Site{Name: "accounts", Schema: schema}
		site.Add(planner.Survey(files, site.Name, schema, planner.Options{}), []backends.Object{
			{Kind: "Team", ID: "1", External: true, Values: spec.Values{"name": "directory", "users": []any{spec.Ref{Kind: "User", ID: "2"}}}},
			{Kind: "User", ID: "2", Values: spec.Values{"name": "ann"}},
		})
		_, err = planner.New(files, []*live.Site{site}, planner.Options{})
		if (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("%s: got the error %v, want %q", document, err, refusal)
		}
	}
}
