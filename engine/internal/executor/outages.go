package executor

import "github.com/invctl/invctl/engine/internal/plan"

// outages keeps count of the VMs that a run has down.
type outages struct {
	most, down int
	begun      map[*plan.Outage]int // how many of its operations have ended
	failed     bool                 // a VM may not have come back, so no other goes down
}

// allow reports whether an operation may start, as far as the count goes.
func (o *outages) allow(work *plan.Work) bool {
	_, begun := o.begun[work.Outage]
	return work.Outage == nil || begun || !o.failed && o.down+work.Outage.VMs <= o.most
}

func (o *outages) begin(work *plan.Work) {
	if _, begun := o.begun[work.Outage]; work.Outage != nil && !begun {
		o.begun[work.Outage], o.down = 0, o.down+work.Outage.VMs
	}
}

func (o *outages) end(event Event) {
	outage := plan.WorkOf(event.Operation).Outage
	if outage == nil {
		return
	}
	if o.begun[outage]++; o.begun[outage] == outage.Operations {
		o.down -= outage.VMs
	}
	o.failed = o.failed || event.Status == Failed
}
