package spec_test

import (
	"net/netip"
	"testing"

	"github.com/invctl/invctl/spec"
)

func TestWaitForAndAfter(t *testing.T) {
	network := netip.MustParsePrefix("192.0.2.0/24")
	for text, want := range map[string]spec.WaitFor{
		"null":                              {},
		"Address":                           {Address: true},
		"{address: 192.0.2.7/24}":           {Address: true, Network: network},
		`{address: "2001:db8::1"}`:          {Address: true, Network: netip.MustParsePrefix("2001:db8::1/128")},
		`{port: "22"}`:                      {Port: 22},
		"{port: 22, address: 192.0.2.0/24}": {Address: true, Network: network, Port: 22},
	} {
		files := mustLoad(t, object("Machine", "m")+"after: vm/db\nwaitFor: "+text)
		equal(t, want, files.Documents[0].WaitFor)
		equal(t, []string{"vm/db"}, files.Documents[0].After)
		roundTrip(t, files)
	}
}

func TestWaitForAndAfterAreChecked(t *testing.T) {
	for text, want := range map[string]string{
		"waitFor: guest":          "f:4:10: waitFor: on toy, guest does not show that a guest has come up; write one of address, {address: NETWORK}, {port: NUMBER}",
		"waitFor: true":           "cannot be \"true\"; write one of",
		"waitFor: {}":             "write one of",
		"waitFor: {prot: 22}":     `did you mean "port"`,
		"waitFor: {port: 65536}":  "65536 is not a port",
		"waitFor: {port: ssh}":    "waitFor.port",
		"waitFor: {address: lan}": "expected a network such as 192.0.2.0/24",
		"after: [{vm: db}]":       "expected Kind/name, or a list of them",
	} {
		_, err := load(object("Machine", "m") + text)
		wantErrors(t, err, want)
	}
	_, err := load(object("Folder", "f") + "waitFor: address")
	wantErrors(t, err, "a Folder has no guest to wait for")
}

func TestCheckRefusesAGuestThatNamesWhatIsNotThere(t *testing.T) {
	schema := toySchema()
	schema.Kind("Machine").Guest = &spec.Guest{Power: "power", Running: "on", Stopped: "poweredOff", ReachedThrough: []string{"Float"}, Template: "note"}
	wantErrors(t, schema.Check(), "must be choices of power", "needs Waits", `"Float", which is not a kind`, "a Bool")
}
