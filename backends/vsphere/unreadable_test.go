package vsphere_test

import (
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
)

// Case 61.
func TestAnUnreadableVMStopsOnlyWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	web := vmDoc("web", "name: renamed")
	text := inventory("lab", folderDoc("apps", "vm"), web)
	l.apply(text)
	l.cloneByHand("base", "broken", l.find("Folder", "apps"))
	l.cloneByHand("base", "orphaned", l.vmRoot())
	broken, orphaned := l.find("VirtualMachine", "broken"), l.find("VirtualMachine", "orphaned")
	l.DropConfig(broken, types.VirtualMachineConnectionStateConnected) // it is being cloned
	l.equal(len(l.plan(text, pruning).Warnings), 0)

	l.DropConfig(broken, types.VirtualMachineConnectionStateInaccessible)
	l.DropConfig(orphaned, types.VirtualMachineConnectionStateOrphaned)
	l.BreakProperty(orphaned, "config")
	plan, _ := l.apply(text+folderDoc("more", "vm"), pruning)
	l.equal(operations(plan), []string{"create Folder/more"})
	l.wantWarning(plan, "broken", "orphaned")
	l.equal(l.exported("VirtualMachine"), []string{"base", "web"})

	l.fails(text+vmDoc("new", ""), engine.Options{}, "inaccessible", broken.Value, "skipVMs")
	l.wantWrites()
	l.fails(inventory("lab", web), pruning, "Folder/apps", "broken")
	l.wantWrites()

	skipping := strings.Replace(text, "---", "spec: {sites: {lab: {backend: vsphere, skipVMs: ["+broken.Value+", "+orphaned.Value+"]}}}\n---", 1)
	plan, _ = l.apply(skipping + vmDoc("new", ""))
	l.equal(operations(plan), []string{"create VirtualMachine/new"})
	l.equal(len(plan.Warnings), 0)
}

// Case 61.
func TestWhatXMLForbidsFailsNoRead(t *testing.T) {
	t.Parallel()
	for _, sent := range []string{"\x1b", "\x00", "&#27;", "&#x1;", "&#xFFFF;", "&#99999999999;", "\xff", "\uffff"} {
		l := newLab(t)
		l.apply(vmDoc("web", `note: "é<BYTE>\n\t"`))
		l.Rewrite("BYTE", sent)
		l.equal(operations(l.plan(vmDoc("web", `note: "é<\ufffd>\n\t"`))), nil)
		l.equal(operations(l.plan(l.export())), nil)
	}
}

// Case 61.
func TestUnknownTypesFailNoRead(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(inventory("lab", vmDoc("a", `customAttributes: {owner: ann}, cdroms: [{slot: "ide0:0"}]`), vmDoc("b", ""),
		doc("VMGroup", "group", "cluster: DC0_C0"), doc("Rule", "apart", "cluster: DC0_C0, type: antiAffinity, vms: [a, b]")))
	for _, name := range []string{"ClusterAntiAffinityRuleSpec", "ClusterVmGroup", "VirtualMachineVideoCard", "VirtualCdromRemotePassthroughBackingInfo"} {
		l.Rewrite(`"`+name+`"`, `"Newer`+name+`"`)
	}
	l.equal(l.survey("Rule")["Rule/apart"].External, true)
	l.equal(operations(l.plan(l.export())), nil)
	l.apply(inventory("lab", vmDoc("a", `disks: [{slot: "scsi0:0", size: 1GiB}]`)))

	l.Rewrite(`"CustomFieldStringValue"`, `"NewerCustomFieldValue"`)
	l.equal(operations(l.plan(l.export())), nil)
}

func TestTheOldestVCenterIsAskedForNothingNewer(t *testing.T) {
	t.Parallel()
	l := newLabWith(t, simulator.Options{APIVersion: "7.0.0.0"})
	l.apply(inventory("lab", vmDoc("web", "coresPerSocket: 1, nics: [{slot: 0, network: VM Network}]")))
	l.equal(operations(l.plan(l.export())), nil)
}

// Case 66.
func TestATaggingServiceThatRefusesStopsOnlyFilesWithTags(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.ForbidTagging()
	plan, _ := l.apply(inventory("lab", folderDoc("apps", "vm")), pruning)
	l.wantWarning(plan, "Tag", "403")
	l.fails(doc("TagCategory", "env", ""), engine.Options{}, "403")
}
