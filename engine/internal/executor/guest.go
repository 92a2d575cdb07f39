package executor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/retry"
	"github.com/invctl/invctl/spec"
)

const (
	// The pause between two looks at a guest is a tenth of the wait so far, within these bounds.
	shortestLook = 50 * time.Millisecond
	longestLook  = 3 * time.Second
	probeTimeout = 3 * time.Second
)

// Probe returns nil if a guest on that site accepts a TCP connection at the address.
type Probe func(ctx context.Context, site string, address netip.AddrPort, guest backends.GuestStatus) error

// lookBefore notes what a guest has before it goes down, so that the wait can ask for as much.
func (j *job) lookBefore(ctx context.Context, id string) (*backends.GuestStatus, error) {
	status, _, err := j.watcher().status(ctx, j.run.ctx, id, 0)
	if err != nil {
		return nil, fmt.Errorf("read the guest's status: %w", err)
	}
	return &status, nil
}

func (j *job) watcher() *watcher {
	key := siteRef{j.op.Site, spec.Ref{Kind: j.subject.Kind}}
	w, _ := j.run.watchers.LoadOrStore(key, &watcher{reader: j.conn.(backends.GuestReader), kind: j.subject.Kind, turn: make(chan struct{}, 1)})
	return w.(*watcher)
}

// awaitGuest ends the operation with its wait, if it has one that has not been done.
func (j *job) awaitGuest(ctx context.Context) error {
	wait := j.work.Wait
	if wait == nil || j.waited {
		return nil
	}
	j.waited = true
	if before := j.before; before != nil && !before.Running && j.subject.ID == j.op.LiveID {
		return nil // somebody has stopped it since the plan, so it was not restarted
	}
	_, err := j.await(ctx, func(ctx context.Context, status backends.GuestStatus) shortcoming {
		if j.before != nil && j.before.Pending != "" && j.subject.ID == j.op.LiveID {
			status.Pending = "" // it has been so since before this restart
		}
		return j.judge(ctx, j.goal(status), status)
	})
	return err
}

// await looks at the subject's guest until judge finds nothing lacking, and returns its status then.
func (j *job) await(ctx context.Context, judge func(context.Context, backends.GuestStatus) shortcoming) (backends.GuestStatus, error) {
	ctx, stop := j.interruptible(ctx)
	defer stop()
	last := shortcoming{awaited: "the guest", seen: "its status has not been read yet"}
	for start := time.Now(); ; {
		status, exists, err := j.watcher().status(ctx, j.run.ctx, j.subject.ID, min(max(time.Since(start)/10, shortestLook), longestLook))
		var now shortcoming
		switch {
		case ctx.Err() != nil:
		case retry.Temporary(err) || retry.Unknown(err):
			last.seen, last.check = "its status cannot be read: "+err.Error(), ""
			continue
		case err != nil:
			return status, fmt.Errorf("read the guest's status: %w", err)
		case !exists:
			return status, errors.New("it has gone while its guest was waited for")
		case status.Failure != "":
			return status, errors.New(status.Failure)
		default:
			if now = judge(ctx, status); now.awaited == "" {
				return status, nil
			}
		}
		if ctx.Err() != nil {
			return status, &waitError{last, time.Since(start), context.Cause(ctx)}
		}
		last = now
		j.onWait(last.awaited+": "+last.seen, time.Since(start), true)
	}
}

// goal is the document's waitFor or else what the guest had before. One that has lost its last NIC can have no address,
// and an address that the platform gives out proves nothing.
func (j *job) goal(now backends.GuestStatus) spec.WaitFor {
	before := j.before
	if goal := j.work.Wait.For; before == nil || goal != (spec.WaitFor{}) {
		return goal
	}
	unplugged := len(before.MACs) > 0 && len(now.MACs) == 0
	return spec.WaitFor{Guest: before.State == backends.GuestUp,
		Address: len(before.Addresses) > 0 && !unplugged && slices.Contains(j.kind().Guest.Waits, spec.WaitAddress)}
}

// shortcoming is what a guest still lacks. Its zero value says that it is ready.
type shortcoming struct{ awaited, seen, check string }

func (j *job) judge(ctx context.Context, goal spec.WaitFor, status backends.GuestStatus) shortcoming {
	agent := j.kind().Guest.Agent
	boots := "that it boots, on its console, and that it has " + agent
	addresses := slices.DeleteFunc(slices.Clone(status.Addresses), func(text string) bool {
		return goal.Network.IsValid() && !goal.Network.Contains(netip.MustParseAddr(text))
	})
	lacks := shortcoming{awaited: goal.String(), seen: describeStatus(status, goal)}
	switch {
	case !status.Running:
		lacks.awaited, lacks.check = "it to run", "its console and the platform's events"
	case status.Pending != "":
		lacks.awaited, lacks.check = status.Pending, "its console, and that it has "+agent
	case goal.Guest && status.State != backends.GuestUp:
		lacks.check = boots
	case (goal.Address || goal.Port != 0) && len(addresses) == 0:
		if lacks.check = "its NICs, and DHCP or its static addresses"; status.State != backends.GuestUp {
			lacks.check = boots
		}
	case goal.Port != 0:
		refusals := j.probe(ctx, addresses, goal.Port, status)
		if refusals == "" {
			return shortcoming{}
		}
		lacks.seen, lacks.check = lacks.seen+"; "+refusals, "the service, the firewalls on the way, and that this machine can reach the guest"
	default:
		return shortcoming{}
	}
	return lacks
}

func describeStatus(status backends.GuestStatus, goal spec.WaitFor) string {
	state := "it runs"
	switch {
	case !status.Running:
		return "it is not running"
	case status.State == backends.GuestUp:
		state = "tools are running"
	case status.State == backends.GuestDown || goal.Guest:
		state = "tools are not running"
	}
	if len(status.Addresses) == 0 {
		return state + ", no address"
	}
	return state + ", at " + strings.Join(status.Addresses, ", ")
}

// probe tries all the addresses at once, and says why none answered, or "" if one did.
func (j *job) probe(ctx context.Context, addresses []string, port uint16, status backends.GuestStatus) string {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	errs := make([]error, len(addresses))
	var probes sync.WaitGroup
	for i, text := range addresses {
		probes.Go(func() {
			if errs[i] = j.options.Probe(ctx, j.op.Site, netip.AddrPortFrom(netip.MustParseAddr(text), port), status); errs[i] == nil {
				cancel()
			}
		})
	}
	if probes.Wait(); slices.Contains(errs, nil) {
		return ""
	}
	return errs[0].Error()
}

// waitError ends a wait that ran out of time, or was interrupted.
type waitError struct {
	shortcoming
	waited time.Duration
	cause  error
}

func (e *waitError) Error() string {
	text := fmt.Sprintf("waited %s for %s: %s", e.waited.Round(100*time.Millisecond), e.awaited, e.seen)
	switch {
	case errors.Is(e.cause, ErrInterrupted) || errors.Is(e.cause, context.Canceled):
		return text + "; " + e.cause.Error()
	case e.check == "":
		return text + ". --timeout allows longer"
	}
	return text + ". Check " + e.check + "; --timeout allows longer"
}

func (e *waitError) Unwrap() error { return e.cause }
