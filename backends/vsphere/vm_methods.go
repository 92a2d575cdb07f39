package vsphere

import (
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// vCenter lists the methods that a VM would refuse now. Most are there because of its state, as PowerOnVM_Task is while
// it runs, and come back when that changes. Others were disabled by a backup product or the like.

const disabledPath = "disabledMethod"

// The methods that invctl may need of a VM.
const (
	methodClone          = "CloneVM_Task"
	methodDestroy        = "Destroy_Task"
	methodMarkAsTemplate = "MarkAsTemplate"
	methodMarkAsVM       = "MarkAsVirtualMachine"
	methodPowerOff       = "PowerOffVM_Task"
	methodPowerOn        = "PowerOnVM_Task"
	methodReconfigure    = "ReconfigVM_Task"
	methodRelocate       = "RelocateVM_Task"
	methodRename         = "Rename_Task"
	methodShutDown       = "ShutdownGuest"
	methodSuspend        = "SuspendVM_Task"
)

const disabledAdvice = "wait for the backup or other task that holds it, or for its host to come back"

func methodFields() []field {
	return []field{
		fact("disabledMethods", spec.List, "The methods of the API that vCenter would refuse now.", func(r *record) any {
			return spec.ListOf(api.Prop[types.ArrayOfString](r.entity, disabledPath).String)
		}, disabledPath),
		fact("lacksTools", spec.Bool, "Whether vCenter knows of no VMware Tools in it.", func(r *record) any { return lacksTools(r.entity) }, toolsVersionPath),
		fact("stopMethod", spec.Text, "The method that stops it, as the site has chosen.", func(r *record) any {
			if r.cutsPower {
				return methodPowerOff
			}
			return methodShutDown
		}),
	}
}

// stopMethodOf cuts the power of a VM that is being replaced and whose guest cannot be asked, which is often why it is.
func stopMethodOf(vm spec.Values, retiring bool) string {
	if retiring && isDisabled(vm, methodShutDown) {
		return methodPowerOff
	}
	return vm.Text("stopMethod")
}

func isDisabled(vm spec.Values, method string) bool {
	return slices.Contains(vm.List("disabledMethods"), any(method))
}

func checkMethods(r *review) {
	if r.isNew() {
		if isDisabled(r.template(), methodClone) {
			r.report("template", "vCenter has disabled %s on %s: %s", methodClone, r.named(r.Want.Ref("template")), disabledAdvice)
		}
		return
	}
	for _, method := range r.neededMethods() {
		switch {
		case !isDisabled(r.Live, method):
			continue
		case method == methodShutDown:
			r.report("", "its guest cannot be asked to shut down: start VMware Tools in the guest, stop the VM yourself, or give the site stop: powerOff")
		default:
			r.report("", "vCenter has disabled %s on it: %s", method, disabledAdvice)
		}
		return
	}
}

// neededMethods lists those methods of an update that the VM's present state does not rule out by itself.
func (r *review) neededMethods() []string {
	var needed []string
	need := func(method string, when bool) {
		if when {
			needed = append(needed, method)
		}
	}
	before, after, moves := r.Live.Text("powerState"), r.Want.Text("powerState"), r.sets(placeFields...)
	reconfigures := r.Marks || r.sets(configFields...)
	need(methodRename, r.sets(spec.NameField))
	if r.Live.Bool("isTemplate") {
		// Its list says nothing certain of the VM that it is made for a change, so only that first step counts.
		need(methodMarkAsVM, reconfigures || moves || r.sets("isTemplate"))
		return needed
	}
	need(methodReconfigure, reconfigures)
	need(methodRelocate, moves)
	if before == running {
		need(stopMethodOf(r.Live, r.Stated == nil), r.Restart && after != suspended)
		need(methodSuspend, after == suspended)
		return needed
	}
	// A host that is out of service rules out a start too, and the plan may mend that.
	need(methodPowerOn, r.sets("powerState") && !moves && r.follow("host").Text("outage") == "")
	need(methodMarkAsTemplate, r.sets("isTemplate") && before == stopped)
	return needed
}

// whyNotDeletable goes by the first method that a delete needs.
func whyNotDeletable(vm spec.Values) string {
	method := methodDestroy
	if vm.Text("powerState") != stopped {
		method = methodPowerOff
	}
	if isDisabled(vm, method) {
		return "vCenter has disabled " + method + " on it: " + disabledAdvice
	}
	return ""
}
