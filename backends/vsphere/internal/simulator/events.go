package simulator

import (
	"reflect"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const mostEvents = 1000

func (v *vcenter) handleEvents() { returning(v, (*call).queryEvents) }

// post records an event about a VM. Only customizations have events here.
func (v *vcenter) post(vm *mo.VirtualMachine, event types.BaseEvent, message string) {
	key := int32(len(v.events) + 1)
	*event.GetEvent() = types.Event{
		Key: key, ChainId: key, CreatedTime: time.Now(), FullFormattedMessage: message,
		Vm: &types.VmEventArgument{EntityEventArgument: types.EntityEventArgument{Name: vm.Name}, Vm: vm.Self},
	}
	v.events = append(v.events, event)
}

// queryEvents lists the newest first, and filters by exact type, by start and by VM.
func (c *call) queryEvents(_ *mo.EventManager, request *types.QueryEvents) (found []types.BaseEvent, _ error) {
	filter := request.Filter
	for _, event := range slices.Backward(c.events) {
		switch about := event.GetEvent(); {
		case len(found) == mostEvents:
			return found, nil
		case filter.EventTypeId != nil && !slices.Contains(filter.EventTypeId, reflect.TypeOf(event).Elem().Name()):
		case filter.Time != nil && filter.Time.BeginTime != nil && about.CreatedTime.Before(*filter.Time.BeginTime):
		case filter.Entity != nil && filter.Entity.Entity != about.Vm.Vm:
		default:
			found = append(found, event)
		}
	}
	return found, nil
}
