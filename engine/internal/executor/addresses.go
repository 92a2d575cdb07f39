package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/retry"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// fillTemplates reads the addresses that a create's templates need, and renders those for concrete.
func (j *job) fillTemplates(ctx context.Context, task *plan.CreateTask) (err error) {
	if len(task.Addresses) == 0 {
		return nil
	}
	addresses := map[string]string{}
	for _, source := range task.Addresses {
		if addresses[source.Text], err = j.addressOf(ctx, source); err != nil {
			return fmt.Errorf("the address of %s: %w", source.Text, err)
		}
	}
	j.rendered = map[*spec.Template]spec.Secret{}
	values.Transform(task.Values, func(value any) any {
		if secret, ok := value.(spec.Secret); ok && secret.Template != nil && err == nil {
			j.rendered[secret.Template], err = secret.WithAddresses(addresses)
		}
		return nil
	})
	return err
}

// addressOf waits for a running guest to have an address.
func (j *job) addressOf(ctx context.Context, source plan.AddressSource) (string, error) {
	// It stands in for a job on the other object, which may be on another site.
	other := &job{op: &plan.Operation{Site: source.Site}, work: &plan.Work{Schema: &spec.Schema{Kinds: []*spec.Kind{source.Kind}}},
		conn: j.run.conns[source.Site], run: j.run, options: j.options}
	other.subject = other.resolve(source.Object)
	if source.Kind.Guest == nil {
		var address string
		_, err := retry.Poll(ctx, j.options.Patience, func() (bool, error) {
			object, err := other.read(ctx, other.subject)
			if object != nil {
				address = values.FirstAddress(object.Values)
			}
			return address != "", err
		})
		if err == nil && address == "" {
			err = errors.New("it has none")
		}
		return address, err
	}
	other.onWait = func(what string, waited time.Duration, _ bool) { j.onWait(source.Text+" to have "+what, waited, false) }
	status, err := other.await(ctx, other.lacksAddress)
	if err == nil && len(status.Addresses) == 0 {
		err = errors.New("it is not running, and has none")
	}
	if err != nil {
		return "", err
	}
	return status.Addresses[0], nil
}

func (j *job) lacksAddress(ctx context.Context, status backends.GuestStatus) shortcoming {
	if !status.Running { // it will get none by waiting
		return shortcoming{}
	}
	return j.judge(ctx, spec.WaitFor{Address: true}, status)
}
