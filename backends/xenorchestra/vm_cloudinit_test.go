package xenorchestra_test

import (
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

func TestASavedConfigIsFilledInAsTheWebInterfaceDoes(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.byHand("user.set", simulator.Params{"id": l.AdminID, "preferences": simulator.Params{"sshKeys": []any{simulator.Params{"title": "desk", "key": "ssh-ed25519 AAAA"}}}})
	l.apply(document("CloudConfig", "base", "template: old"))
	saved := func(text string) string { return document("CloudConfig", "base", "template: '"+text+"'") }

	// The VM gets the text of this run.
	id := l.apply(vm("savedCloudConfig: base"), saved(`{name}-{index} {sshKey:desk} {sshKey:other} \{name} \\{name} 5% \% \n`))["web"]
	equal(t, "user data", l.CloudInit(id).UserData, `web-0 ssh-ed25519 AAAA {sshKey:other} {name} \web 5% % \n`)

	l.Reset()
	l.apply(vm("savedCloudConfig: base"), saved("new"))
	equal(t, "writes for an edit", l.methods(), []string{"cloudConfig.update"})
}

func TestASavedNetworkConfigHoldsItsAddress(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	saved := document("CloudConfig", "net", "type: network, template: {env: NETWORK}")
	declared := vm(oneNIC + "cloudConfig: x, savedNetworkConfig: net")
	l.apply(declared, saved)
	most := l.watchRunning(noFault)
	l.MustApply(l.files(declared), replacing("VirtualMachine", "web"))
	equal(t, "the most that ran, and the address", []any{most.Load(), l.Records("VM")[0]["mainIpAddress"]}, []any{int64(1), "192.0.2.10"})

	l.refuses("needs cloudConfig or savedCloudConfig", converge, newVM("savedNetworkConfig: net"))
	l.refuses("savedCloudConfig", converge, newVM("savedCloudConfig: net"))
}
