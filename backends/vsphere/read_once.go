package vsphere

import (
	"context"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
)

// coversMostVMs counts the VMs by their hosts' lists, which a survey of hosts has anyway. Without those it says no.
func coversMostVMs(forecast backends.Forecast, entities []entity) bool {
	vms := 0
	for _, e := range entities {
		if e.Ref.Type == moHost {
			vms += len(e.Refs("vm"))
		}
	}
	return vms > 0 && 2*forecast.Objects > vms
}

// readVMsOnce answers a survey with the details of every VM, which spares a second read of most of them.
// A VM that withholds a detail may have no document, so it gets the bare survey and fails nothing.
func (r *reading) readVMsOnce(ctx context.Context, view moRef, survey *query) error {
	q := newQuery(survey.kind, backends.Selection{Fields: slices.Concat(survey.forecast.Fields, survey.kind.facts)})
	q.asForecast = true
	var withholding []moRef
	err := r.RetrieveAsServed(ctx, api.FilterVia(view, "view", propsOf([]*query{q})...), func(page []entity) error {
		return r.decode(ctx, []*query{q}, slices.DeleteFunc(page, func(e entity) bool {
			if e.Withheld != nil {
				withholding = append(withholding, e.Ref)
			}
			return e.Withheld != nil
		}))
	})
	if err != nil || withholding == nil {
		return err
	}
	return r.RetrieveAsServed(ctx, api.FilterOf(withholding, propsOf([]*query{survey})...), func(page []entity) error {
		return r.decode(ctx, []*query{survey}, page)
	})
}
