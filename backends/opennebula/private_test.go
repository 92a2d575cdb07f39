package opennebula

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/engine"
)

// Case 50.
func TestGuestDataIsExportedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		const text = `NAME="by-hand" CPU=1 MEMORY=64 LABELS=web JOIN="canary-input" CONTEXT=[NETWORK=YES,TLS_KEY="canary-key",JOIN="$JOIN"]`
		c.make("vm", text, true)
		c.make("template", text)
		cli := clitest.New(t, c.env)
		export := []string{"export", "--backend", "opennebula", "VirtualMachine/by-hand", "Template/by-hand"}
		private := cli.Run(export...)
		if strings.Contains(private.Stdout+private.Stderr, "canary") || !strings.Contains(private.Stderr, "TLS_KEY") || strings.Count(private.Stdout, "LABELS: web") != 2 {
			t.Errorf("want the harmless keys, and the names of the others:\n%s%s", private.Stdout, private.Stderr)
		}
		if whole := cli.Must(append(export, "--include-guest-data")...); strings.Count(whole, "canary-key") != 2 {
			t.Errorf("want TLS_KEY twice:\n%s", whole)
		}
		if shown := cli.Must("plan", "-f", cli.File(doc("VirtualMachine", "by-hand", "context: {TLS_KEY: new}, attributes: {JOIN: new}"))); strings.Contains(shown, "canary") {
			t.Errorf("the plan shows a live value:\n%s", shown)
		}
	})
}

// Case 50.
func TestASecretInTheContextIsNotCopied(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		vm := doc("VirtualMachine", "test-vm", "cpu: 1, memory: 64MiB, powerState: hold, context: {SCRIPT: {env: SCRIPT}}, "+
			`attributes: {USER_INPUTS/NOTHING: "O|text|", USER_INPUTS/OPTIONAL: "O|text|"}`)
		for _, test := range [][2]string{
			{"join canary-one $NAME pa$optional", "join canary-one test-vm pa"},
			{"join canary-one $UNAME pa$optional", "join canary-one oneadmin pa"},
			{"$NOTHING canary-two $NAME", "canary-two test-vm"},
			{"canary-two test-vm!", "canary-two test-vm!"},
		} {
			c.env["SCRIPT"] = test[0]
			c.apply(vm)
			id := c.id("vm", "test-vm")
			c.expect("vm", id, "TEMPLATE/CONTEXT/SCRIPT", test[1])
			if _, attributes, _ := strings.Cut(c.describe(t, "vm", string(id)), "<USER_TEMPLATE>"); strings.Contains(attributes, "canary") || strings.Contains(attributes, "optional") {
				t.Errorf("the user attributes hold some of %q: %s", test[0], attributes)
			}
		}
	})
}

// Case 50.
func TestTheFirstReleasesCopyOfASecretIsReadAndThenRemoved(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.env["SCRIPT"] = "join canary-one $NAME"
		id := c.make("vm", `NAME="by-hand" CPU=1 MEMORY=64 CONTEXT=[SCRIPT="join canary-one $NAME"] INVCTL_CONTEXT=[SCRIPT="join canary-one $NAME"]`, true)
		vm := func(more string) string {
			return doc("VirtualMachine", "by-hand", "context: {SCRIPT: {env: SCRIPT}}, "+more)
		}
		if shown := conformance.Describe(c.MustPlanEmpty(c.Load(vm("")), engine.Options{})); !strings.Contains(shown, "copy of the secret SCRIPT") {
			t.Errorf("the plan does not warn of the copy:\n%s", shown)
		}
		c.MustApply(c.Load(vm("description: changed")), engine.Options{})
		c.expect("vm", id, "USER_TEMPLATE/INVCTL_CONTEXT/SCRIPT", "")
		if p := c.MustPlanEmpty(c.Load(vm("")), engine.Options{}); strings.Contains(conformance.Describe(p), "copy of the secret") {
			t.Error("the plan still warns")
		}
	})
}
