package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
)

const (
	pendingCustomizationPath = "config.tools.pendingCustomization"
	customizingPath          = "guest.customizationInfo"

	// clockSlack allows for a host's clock, which gives the boot time, being ahead of vCenter's.
	clockSlack = time.Hour
)

// customizationEvents has each kind of failure, since a filter matches no subtypes.
var customizationEvents = []string{
	"CustomizationStartedEvent", "CustomizationSucceeded", "CustomizationFailed", "CustomizationLinuxIdentityFailed",
	"CustomizationNetworkSetupFailed", "CustomizationSysprepFailed", "CustomizationUnknownFailure",
}

// progress is how far a customization has come. Its zero value says that there is none to wait for.
type progress struct{ pending, failure string }

var (
	notStarted = progress{pending: "its customization to start"}
	started    = progress{pending: "its customization to end"}
)

func failedWith(reason string) progress {
	return progress{failure: "the guest's customization has failed: " + cmp.Or(reason, "VMware Tools gave no reason")}
}

// reportedProgress is what a VM's properties say, if they say anything.
func reportedProgress(vm entity) (p progress, reported bool) {
	info := api.Prop[types.GuestInfoCustomizationInfo](vm, customizingPath)
	switch types.GuestInfoCustomizationStatus(info.CustomizationStatus) {
	case types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_PENDING:
		return notStarted, true
	case types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_RUNNING:
		return started, true
	case types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_FAILED:
		return failedWith(info.ErrorMsg), true
	case types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_SUCCEEDED:
		return progress{}, true
	default:
		return progress{}, false
	}
}

func awaitsCustomization(vm entity) bool { return api.Prop[string](vm, pendingCustomizationPath) != "" }

// isCustomizing reports whether a clone's customization has yet to end. Until then vCenter keeps its NICs
// disconnected, so that it does not come up with its template's name and address.
func isCustomizing(vm entity) bool {
	p, _ := reportedProgress(vm)
	return awaitsCustomization(vm) || p.pending != ""
}

// customizationFailure is what the guest has reported of a customization that went wrong.
func customizationFailure(vm entity) string {
	p, _ := reportedProgress(vm)
	return p.failure
}

// expectCustomization notes that silence from a VM does not mean that it is ready.
func (c *conn) expectCustomization(id string) { c.customized.Store(id, true) }

// customizations returns, by ID, the progress of each running VM in this boot. Before 7.0 Update 2, no property
// says how a customization has gone, so the events do.
func (c *conn) customizations(ctx context.Context, vms []entity) (map[string]progress, error) {
	all := map[string]progress{}
	silent := map[string]time.Time{} // when each VM's events start to count
	for _, vm := range vms {
		if !isRunning(vm) {
			continue
		}
		id, booted := vm.Ref.Value, api.Prop[time.Time](vm, bootTimePath)
		if awaitsCustomization(vm) {
			c.expectCustomization(id)
		}
		_, expected := c.customized.Load(id)
		info, hasInfo := api.Lookup[types.GuestInfoCustomizationInfo](vm, customizingPath)
		p, reported := reportedProgress(vm)
		switch began := cmp.Or(info.StartTime, info.EndTime); {
		case reported && (expected || began == nil || !began.Before(booted)):
			all[id] = p
		case expected:
			all[id], silent[id] = notStarted, booted.Add(-clockSlack)
		case !hasInfo && !booted.IsZero():
			silent[id] = booted
		}
	}
	return all, c.readCustomizationEvents(ctx, silent, all)
}

// readCustomizationEvents gives each silent VM the progress that its latest event shows, in one request for all.
func (c *conn) readCustomizationEvents(ctx context.Context, silent map[string]time.Time, into map[string]progress) error {
	var earliest *time.Time
	for _, since := range silent {
		if earliest == nil || since.Before(*earliest) {
			earliest = &since
		}
	}
	if earliest == nil {
		return nil
	}
	filter := types.EventFilterSpec{EventTypeId: customizationEvents}
	if earliest.After(time.Time{}) { // a VM that has migrated may have no boot time
		filter.Time = &types.EventFilterSpecByTime{BeginTime: earliest}
	}
	answer, err := methods.QueryEvents(ctx, c, &types.QueryEvents{This: orZero(c.Content.EventManager), Filter: filter})
	if err != nil {
		return fmt.Errorf("read the events of customizations: %w", err)
	}
	events := slices.DeleteFunc(answer.Returnval, func(event types.BaseEvent) bool { return event == nil })
	slices.SortFunc(events, func(a, b types.BaseEvent) int { return cmp.Compare(a.GetEvent().Key, b.GetEvent().Key) })
	for _, event := range events {
		about := event.GetEvent()
		id := orZero(about.Vm).Vm.Value
		if since, asked := silent[id]; !asked || about.CreatedTime.Before(since) {
			continue
		}
		switch event := event.(type) {
		case *types.CustomizationStartedEvent:
			into[id] = started
		case *types.CustomizationSucceeded:
			into[id] = progress{}
		case types.BaseCustomizationFailed:
			into[id] = failedWith(cmp.Or(about.FullFormattedMessage, event.GetCustomizationFailed().Reason))
		}
	}
	return nil
}
