package opennebula

import (
	"bytes"
	"encoding/xml"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kolo/xmlrpc"
)

// This file reads the server with none of the backend's code, so that a fault in the backend cannot hide itself.

var apiOfKind = map[string]string{
	"Cluster": "cluster", "Host": "host", "Datastore": "datastore", "VirtualNetwork": "vn", "SecurityGroup": "secgroup", "Image": "image",
	"Template": "template", "VirtualMachine": "vm", "Group": "group", "User": "user", "VDC": "vdc",
	"ACL": "acl", "VMGroup": "vmgroup", "VirtualRouter": "vrouter",
}

type xmlElement struct {
	XMLName  xml.Name
	Text     string       `xml:",chardata"`
	Children []xmlElement `xml:",any"`
}

func (e xmlElement) at(path []string) (texts []string) {
	if len(path) == 0 {
		return []string{strings.TrimSpace(e.Text)}
	}
	for _, child := range e.Children {
		if child.XMLName.Local == path[0] {
			texts = append(texts, child.at(path[1:])...)
		}
	}
	return texts
}

// describe returns the answer to one.API.info, which for an object that is gone is the message.
func (c *cloud) describe(t *testing.T, api, id string) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("look at %s %s: %v", api, id, err)
		}
	}
	number, err := strconv.Atoi(id)
	must(err)
	credentials, err := os.ReadFile(c.env["ONE_AUTH"])
	must(err)
	request, err := xmlrpc.EncodeMethodCall("one."+api+".info", strings.TrimSpace(string(credentials)), number) // acl.info ignores the ID
	must(err)
	response, err := http.Post(c.env["ONE_XMLRPC"], "text/xml", bytes.NewReader(request))
	must(err)
	body, err := io.ReadAll(response.Body)
	must(err)
	must(response.Body.Close())
	var answer []any
	must(xmlrpc.Response(body).Unmarshal(&answer))
	text, _ := answer[1].(string)
	if api == "acl" {
		return regexp.MustCompile("<ACL><ID>" + id + "</ID>.*?</ACL>").FindString(text)
	}
	return text
}

// look returns the texts at a path, joined by commas.
//
//	TEMPLATE/DISK/SIZE     the texts themselves
//	STATE?0|1|2            whether they match a pattern
//	HOSTS/ID>host          the sorted names of the hosts with those IDs
//	UID>user:GNAME         a path of the user with that ID
//	vdc 0:GROUPS/ID        a path of another object
func (c *cloud) look(t *testing.T, api, id, path string) string {
	t.Helper()
	path, next, goesOn := strings.Cut(path, ":")
	if api, id, other := strings.Cut(path, " "); other && goesOn {
		return c.look(t, api, id, next)
	}
	var root xmlElement
	if document := c.describe(t, api, id); xml.Unmarshal([]byte(document), &root) != nil {
		t.Fatalf("look at %s %s: %s", api, id, document)
	}
	path, pattern, matching := strings.Cut(path, "?")
	path, target, named := strings.Cut(path, ">")
	found := strings.Join(root.at(strings.Split(path, "/")), ",")
	switch {
	case matching:
		return strconv.FormatBool(regexp.MustCompile("^(" + pattern + ")$").MatchString(found))
	case goesOn:
		return c.look(t, target, found, next)
	case !named || found == "":
		return found
	}
	var names []string
	for id := range strings.SplitSeq(found, ",") {
		names = append(names, c.look(t, target, id, "NAME"))
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

// exists takes a terminated VM for gone.
func (c *cloud) exists(api string, id objectID) bool {
	c.t.Helper()
	return strings.HasPrefix(c.describe(c.t, api, string(id)), "<") && (api != "vm" || c.look(c.t, api, string(id), "STATE") != "6")
}
