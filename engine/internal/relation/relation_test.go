package relation_test

import (
	"slices"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/stagetest"
	"github.com/invctl/invctl/spec"
)

func TestBothEndsStateTheSameLink(t *testing.T) {
	schema := memory.Schema()
	table := relation.NewTable(schema)
	for _, c := range []struct {
		member, atMember, group, atGroup, writer string
		oneGroup, unlinkFirst                    bool
		includes                                 string
	}{
		{member: "Host", atMember: "cluster", group: "Cluster", atGroup: "hosts", writer: "Host", oneGroup: true},
		{member: "Datastore", atMember: "clusters", group: "Cluster", atGroup: "datastores", writer: "Cluster", unlinkFirst: true},
		{member: "User", atMember: "groups", group: "Group", atGroup: "users", writer: "User", includes: "primaryGroup"},
	} {
		member, group := stagetest.Ref(c.member, "1"), stagetest.Ref(c.group, "2")
		atMember, atGroup := schema.Kind(c.member).Field(c.atMember), schema.Kind(c.group).Field(c.atGroup)
		link := table.Link(member, atMember, group)
		if other := table.Link(group, atGroup, member); other != link {
			t.Errorf("%s: the member states %+v, and the group %+v", c.member, link, other)
		}
		if link.Member != member || link.Group != group || link.Writer().Kind != c.writer || link.Other() == link.Writer() ||
			link.OneGroup != c.oneGroup || link.UnlinkFirst != c.unlinkFirst || link.Includes != c.includes {
			t.Errorf("%s: got %+v with %+v", c.member, link, *link.Relation)
		}
		if want := []relation.End{{Object: member, Field: atMember}, {Object: group, Field: atGroup}}; !slices.Equal(link.Ends(), want) {
			t.Errorf("%s: its ends are %v", c.member, link.Ends())
		}
	}
}

func TestLiveListsEachLinkOnceAndInOrder(t *testing.T) {
	nine, ten := stagetest.Ref("SecurityGroup", "9"), stagetest.Ref("SecurityGroup", "10")
	port := stagetest.Unowned("Port", "1", "p", "securityGroups", []any{ten, nine, ten})
	var groups []spec.Ref
	for _, link := range relation.NewTable(memory.Schema()).Live([]*backends.Object{&port}) {
		if groups = append(groups, link.Group); len(link.Ends()) != 1 {
			t.Errorf("a group has no field for ports, but the ends are %v", link.Ends())
		}
	}
	if !slices.Equal(groups, []spec.Ref{nine, ten}) {
		t.Errorf("got %v", groups)
	}
}
