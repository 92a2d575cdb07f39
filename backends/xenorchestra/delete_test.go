package xenorchestra_test

import (
	"testing"

	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// Case 49.
func TestANetworkThatAHostUsesIsNotDeleted(t *testing.T) {
	t.Parallel()
	for refusal, use := range map[string]simulator.Params{
		"the address 192.0.2.7":      {"ip": "192.0.2.7", "mode": "Static"},
		"the address 2001:db8::7/64": {"ipv6": []string{"2001:db8::7/64"}, "ipv6Mode": "Static"},
		"by DHCP":                    {"mode": "DHCP"},
		"by Autoconf":                {"ipv6Mode": "Autoconf"},
		"may not be unplugged":       {"disallowUnplug": true},
	} {
		t.Run(refusal, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			pif := texts(l.Record(l.apply(network("mtu: 1500"))["net"])["PIFs"])[1]
			l.patch(pif, simulator.Params{"ipv6": []string{""}}) // as XAPI has it after an address is removed
			l.MustPlan(l.files(network("")), deleting)
			l.patch(pif, use)
			if use["disallowUnplug"] == nil {
				equal(t, "effect", l.MustPlan(l.files(network("mtu: 1400")), converge).Operations[0].Effect, spec.Restart)
			}
			l.refuses(refusal, deleting, network(""))
		})
	}
}

func TestAPoolsBackupOrMigrationNetworkIsNotDeleted(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(network(""))["net"]
	for _, purpose := range []string{"backup", "migration"} {
		l.patch(l.Lab.ID, simulator.Params{"otherConfig": simulator.Params{"xo:" + purpose + "Network": id}})
		l.refuses("pool's "+purpose+" network", deleting, network(""))
	}
}

// Case 49.
func TestASharedDiskIsNotPulledFromARunningGuest(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	common := l.disks(l.apply(vm("disks: [{slot: 1, size: 1GiB}]"))["web"])["1"]["id"].(string)
	l.AttachDisk(l.SeedVMs(1)[0], common)
	without := vm("disks: [{slot: 0}]", exclusiveDevices)
	l.Options.Consent = engine.Consent{}
	l.refuses("--allow-restart", converge, without)
	l.Options.Consent.Restart = []string{"*"}
	l.apply(without)
	equal(t, "forced unplugs and attachments left", []int{l.ForcedUnplugs(), len(texts(l.Record(common)["$VBDs"]))}, []int{0, 1})
}

// Case 49.
func TestADiskThatOutlivesItsVMIsReported(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		slot  string
		fault tap.Fault
	}{"a disk": {"0", tap.None}, "the cloud-init drive": {"1", tap.None}, "a lost reply": {"0", tap.LoseReply}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.impatient()
			declared := vm(`cloudConfig: "#cloud-config"`)
			disk := l.disks(l.apply(declared)["web"])[c.slot]["id"].(string)
			l.JamDisk(disk)
			l.failOnce("vm.delete", c.fault)
			_, err := l.Apply(l.files(declared), deleting)
			wantError(t, err, "the VM is deleted, but")
			wantError(t, err, disk)
		})
	}
}

func TestAUserThatAJobRunsAsIsNotDeleted(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ann := document("User", "ann", "password: {env: PASSWORD}")
	id := l.apply(ann)["ann"]
	l.byHand("job.create", simulator.Params{"job": simulator.Params{"userId": id, "name": "nightly stop", "type": "call", "key": "genericTask", "method": "vm.stop"}})
	l.refuses("nightly stop", deleting, ann)
}
