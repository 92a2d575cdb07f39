package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const bulkSize = 12

// newBulkHarness has tags that take VMs in bulk, and clusters that take hosts in bulk.
func newBulkHarness(t *testing.T) *harness {
	t.Parallel()
	return newHarness(t, func(schema *spec.Schema) {
		schema.Kind("Tag").Field("vms").Flags |= spec.InBulk
		hosts, cluster := schema.Kind("Cluster").Field("hosts"), schema.Kind("Host").Field("cluster")
		hosts.Flags, hosts.Mirror, cluster.Mirror = hosts.Flags|spec.InBulk, "", "hosts"
	})
}

// crowd declares the objects m-1 and so on, and a group that owns exactly those of them that it lists.
func crowd(kind string, objects, members int, group string) string {
	var lines, names []string
	for i := range objects {
		names = append(names, fmt.Sprint("m-", 1+i))
		lines = append(lines, kind+" "+names[i])
	}
	return manifest("lab", append(lines, "Category env", fmt.Sprintf(group, strings.Join(names[:members], ", ")))...)
}

func tagged(vms, members int) string {
	return crowd("VM", vms, members, "Tag all {category: env, vms: [%s]}, ownership: {vms: exclusive}")
}

// linkCalls gives the number of members in each link or unlink since the calls were last taken.
func (h *harness) linkCalls() (sizes []int) {
	for _, call := range h.TakeCalls() {
		if call.Field != "" {
			sizes = append(sizes, len(call.Others()))
		}
	}
	return sizes
}

func (h *harness) expectLinkCalls(want ...int) {
	h.t.Helper()
	if got := h.linkCalls(); !slices.Equal(got, want) {
		h.t.Fatalf("members in each call: got %v, want %v", got, want)
	}
}

func notDone(report engine.Report) []string {
	return slices.DeleteFunc(outcomes(report), func(line string) bool { return strings.HasSuffix(line, ": done") })
}

func TestManyMembersShareACallAndItsReads(t *testing.T) {
	h := newBulkHarness(t)
	h.mustApply(tagged(bulkSize, 0), plainly)
	var reads atomic.Int32
	for _, members := range []int{bulkSize, 0} {
		_, err := h.apply(tagged(bulkSize, members), plainly, func(*engine.Plan) {
			reads.Store(0)
			h.OnRead = func(_ context.Context, _ []backends.Selection, proceed func() ([]backends.Object, error)) ([]backends.Object, error) {
				reads.Add(1)
				return proceed()
			}
		})
		if got := len(h.object("Tag", "all").Values.Refs("vms")); err != nil || got != members || reads.Load() != 2 {
			t.Fatalf("%d members after %d reads, want %d after 2; error %v", got, reads.Load(), members, err)
		}
		h.expectLinkCalls(bulkSize)
	}
	h.mustApply(tagged(bulkSize, 3), plainly)
	h.expectLinkCalls(1, 1, 1)
}

func TestNewMembersJoinWhenTheCreatesHaveStarted(t *testing.T) {
	h := newBulkHarness(t)
	h.applyOptions.Parallelism = 1
	h.mustApply(tagged(510, 510), plainly)
	h.expectLinkCalls(500, 10)
}

func TestAMemberThatIsRefusedFailsAlone(t *testing.T) {
	h := newBulkHarness(t)
	h.mustApply(tagged(bulkSize, 0), plainly)
	report, err := h.apply(tagged(bulkSize, bulkSize), plainly, func(*engine.Plan) { h.Remove(h.ref("VM", "m-5")) })
	h.expectError(err, "link VM/m-5 to Tag/all: refused")
	if got, members := notDone(report), h.object("Tag", "all").Values.Refs("vms"); len(got) != 1 || len(members) != bulkSize-1 {
		t.Errorf("not done: %q; members: %v", got, members)
	}
}

func TestASharedCallThatDoesNotTakeIsNoSuccess(t *testing.T) {
	h := newBulkHarness(t)
	h.mustApply(tagged(bulkSize, 0), plainly)
	h.OnCall = func(context.Context, backends.Call, func() (string, error)) (string, error) { return "", nil }
	report, err := h.apply(tagged(bulkSize, bulkSize), plainly)
	h.expectError(err, "it did not take")
	if got := notDone(report); len(got) != bulkSize {
		t.Errorf("not done: %q", got)
	}
}

func TestASharedCallThatBreaksItsGroupFails(t *testing.T) {
	h := newBulkHarness(t)
	h.mustApply(tagged(bulkSize, 0), plainly)
	h.OnCall = func(_ context.Context, _ backends.Call, proceed func() (string, error)) (string, error) {
		h.Change(h.ref("Tag", "all"), func(tag *backends.Object) { tag.Failure = "it is in error" })
		return proceed()
	}
	_, err := h.apply(tagged(bulkSize, bulkSize), plainly)
	h.expectError(err, "it is in error")
}

func TestAnInterruptEndsWhatASharedCallLeft(t *testing.T) {
	h := newBulkHarness(t)
	h.mustApply(tagged(bulkSize, 0), plainly)
	stop := make(chan struct{})
	h.applyOptions.Stop = stop
	h.OnCall = failWith(func(backends.Call) error {
		close(stop) // a second call would panic
		return errBroken
	})
	report, err := h.apply(tagged(bulkSize, bulkSize), plainly)
	if got := notDone(report); !errors.Is(err, engine.ErrInterrupted) || len(got) != bulkSize {
		t.Errorf("not done: %q; error %v", got, err)
	}
}

func TestASharedMoveLeavesAMemberThatHasMovedSince(t *testing.T) {
	h := newBulkHarness(t)
	hosts := func(members int) string { return crowd("Host", bulkSize, members, "Cluster east {hosts: [%s]}") }
	h.mustApply(hosts(0), plainly)
	var all []any
	for _, host := range h.Objects("Host") {
		all = append(all, h.ref("Host", host.Values.Text(spec.NameField)))
	}
	h.Set(h.ref("Cluster", "default"), "hosts", all)
	report, err := h.apply(hosts(bulkSize), plainly, func(*engine.Plan) {
		host, origin := h.ref("Host", "m-5"), h.object("Cluster", "default")
		h.Set(h.ref("Cluster", "default"), "hosts", slices.DeleteFunc(origin.Values.List("hosts"), func(other any) bool { return other == host }))
		h.Add("Cluster", "west", spec.Values{"hosts": []any{host}})
	})
	h.expectError(err, "it has left Cluster")
	if got, west := notDone(report), h.object("Cluster", "west").Values.Refs("hosts"); len(got) != 1 || len(west) != 1 {
		t.Errorf("not done: %q; still in the other cluster: %v", got, west)
	}
}
