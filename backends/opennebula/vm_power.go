package opennebula

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/opennebula/internal/api"
	"github.com/invctl/invctl/spec"
)

// The states of a VM. Only the first six can be declared.
const (
	running    = "running"
	poweroff   = "poweroff"
	suspended  = "suspended"
	stopped    = "stopped"
	undeployed = "undeployed"
	hold       = "hold"

	pending    = "pending"
	stopping   = "stopping"
	failed     = "failed"
	unknown    = "unknown"
	terminated = "terminated"
)

const (
	stateActive  = "3"
	stateCloning = "10"
	lcmRunning   = 3
	lcmUnknown   = 16
)

var (
	declarableStates = []string{running, poweroff, suspended, stopped, undeployed, hold}
	// vmStates is indexed by STATE.
	vmStates = []string{pending, pending, hold, running, stopped, suspended, terminated, failed, poweroff, undeployed, pending, failed}
	// activeStates has the values of LCM_STATE in which an active VM does not run, by the state that it is in or near.
	activeStates = map[string][]int{
		pending:    {0, 1, 2, 9, 19, 20, 21, 22, 31, 32},
		stopping:   {5, 6, 11, 12, 18, 23, 29},
		poweroff:   {27, 33, 34, 43, 51, 52, 53, 63, 65, 70, 71},
		suspended:  {28, 45, 54, 56},
		stopped:    {10, 68},
		undeployed: {30, 64, 67},
		unknown:    {lcmUnknown},
		failed:     {36, 37, 38, 39, 40, 41, 42, 44, 46, 47, 48, 49, 50, 61},
	}
	// leavingActions take a running VM to each state. None of them cuts the power.
	leavingActions = map[string]string{poweroff: "poweroff", suspended: "suspend", stopped: "stop", undeployed: "undeploy"}
)

func powerState(vm *node) string {
	if vm.get("STATE") != stateActive {
		return word(vmStates, vm.get("STATE"))
	}
	lcm, _ := strconv.Atoi(vm.get("LCM_STATE"))
	for state, numbers := range activeStates {
		if slices.Contains(numbers, lcm) {
			return state
		}
	}
	return running
}

// busy reports whether oned is working on the VM.
func busy(vm *node) bool {
	if vm.get("STATE") != stateActive {
		return vm.get("STATE") == stateCloning
	}
	state := powerState(vm)
	return state != failed && state != unknown && vm.get("LCM_STATE") != strconv.Itoa(lcmRunning)
}

// pluggable reports whether devices can be added and removed in a state.
func pluggable(state string) bool { return state == running || state == poweroff }

// frozen reports whether a VM's memory has been saved in a state, which fixes its size and configuration.
func frozen(state string) bool { return state == suspended || state == stopped }

// checkSound refuses a state from which invctl has no action that leads anywhere.
func checkSound(state string) error {
	if state == failed || state == unknown {
		return fmt.Errorf("the VM's state is %s: recover it in OpenNebula first", state)
	}
	return nil
}

// impliedPowerState has a VM that is restarted run again, whether or not its document says so.
func impliedPowerState(live, want spec.Values, restart bool) spec.Values {
	if !restart || live.Text("powerState") != running {
		return nil
	}
	return kit.Unchanged(live, want, "powerState")
}

func powerEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := format(edit.Before), format(edit.After)
	if err := checkSound(before); err != nil {
		return "", err
	}
	switch {
	case after == hold && before != pending:
		return "", fmt.Errorf("a VM that is %s cannot go back on hold: to hold only a new VM, add ownership: {powerState: initial}", before)
	case after == running, after == hold, before == poweroff && after == undeployed:
		return spec.Live, nil
	}
	return spec.Restart, nil
}

// settle waits until oned has no work on the VM and, if placed is set, until the scheduler has none either.
func (h handle) settle(ctx context.Context, placed bool) (*node, string, error) {
	vm, err := h.await(ctx, poll, func(vm *node) (string, error) {
		switch {
		case busy(vm):
			return "OpenNebula to end its work on the VM, which is in LCM state " + vm.get("LCM_STATE"), nil
		case placed && powerState(vm) == pending:
			return "the scheduler to place the VM (" + cmp.Or(vm.get("USER_TEMPLATE/SCHED_MESSAGE"), "it has given no reason") + ")", nil
		}
		return "", nil
	})
	return vm, powerState(vm), err
}

// nextAction returns the action that brings a VM closer to a state; "" if there is none.
func nextAction(state, want string) string {
	switch {
	case state == pending && want == hold:
		return "hold"
	case state == failed, state == unknown, want == hold:
		return ""
	case state == hold:
		return "release"
	case state == running, state == poweroff && want == undeployed, state == suspended && want == stopped:
		return leavingActions[want]
	}
	return "resume"
}

// reach takes the VM to a state. Each action is tried once from each state, so a guest that ignores a shutdown ends it.
func (h handle) reach(ctx context.Context, want string) error {
	var left []string
	for {
		vm, state, err := h.settle(ctx, want != hold)
		if err != nil || state == want {
			return err
		}
		action := nextAction(state, want)
		if action == "release" && vm.get(placementPath) != "" {
			action = "deploy"
		}
		if action == "" || slices.Contains(left, state) {
			return fmt.Errorf("the VM is %s, and not %s: %s", state, want, vmError(vm))
		}
		left = append(left, state)
		if err := h.forgetReport(ctx, vm); err != nil {
			return err
		}
		if err := h.act(ctx, action, vm); err != nil {
			return err
		}
	}
}

// oned queues an action. These bound the wait for its first sign, and that after a reply that was lost.
const (
	actionPatience = 10 * time.Second
	lostPatience   = 250 * time.Millisecond
)

// act sends an action, and waits for the VM to leave the state that it is in. If the answer is lost the VM itself tells.
func (h handle) act(ctx context.Context, action string, vm *node) error {
	from, lastError, patience := powerState(vm), vmError(vm), actionPatience
	sent := h.sendAction(ctx, action, vm)
	if kit.IsUnknown(sent) {
		patience = lostPatience
	} else if sent != nil {
		return sent
	}
	_, err := h.await(ctx, kit.Poll{Limit: patience}, func(vm *node) (string, error) {
		if powerState(vm) == from && !busy(vm) && vmError(vm) == lastError {
			return "the VM to " + action, nil
		}
		return "", nil
	})
	if errors.Is(err, kit.ErrLimit) {
		return sent
	}
	return err
}

func (h handle) sendAction(ctx context.Context, action string, vm *node) error {
	if action != "deploy" {
		return h.send(ctx, h.method("action"), action, h.id)
	}
	const enforceCapacity = false
	host, datastore, _ := strings.Cut(vm.get(placementPath), ",")
	err := h.do(ctx, "deploy", objectID(host), enforceCapacity, objectID(datastore), "")
	if err != nil && !kit.IsTransient(err) && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", errNotPlaced, err)
	}
	return err
}

func vmError(vm *node) string {
	return cmp.Or(vm.get("USER_TEMPLATE/ERROR"), "see its log in OpenNebula")
}

// terminate asks the guest to shut down only if a disk outlives it.
func terminate(ctx context.Context, h handle, _ *node) error {
	try := func() (wasPending bool, err error) {
		vm, state, err := h.settle(ctx, false)
		if err != nil {
			return false, err
		}
		action := "terminate-hard"
		if slices.ContainsFunc(vm.all("TEMPLATE/DISK"), persistent) {
			action = "terminate"
		}
		return state == pending, h.act(ctx, action, vm)
	}
	wasPending, err := try()
	if wasPending && api.Refused(err, api.ActionRefused) { // the scheduler has started it in the meantime
		_, err = try()
	}
	return err
}

func terminating(vm *node) error {
	if busy(vm) {
		return nil
	}
	return fmt.Errorf("OpenNebula did not terminate the VM, which is %s: %s", powerState(vm), vmError(vm))
}
