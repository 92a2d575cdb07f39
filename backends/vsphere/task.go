package vsphere

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
)

const (
	shortestPause = 10 * time.Millisecond
	longestPause  = 2 * time.Second
	// maxFailedLooks is how many looks in a row may fail before a task's outcome is given up as unknown.
	maxFailedLooks = 8
)

// taskWatcher waits for tasks. Each look asks for all that are pending in one request, and the first look at a
// task comes when the last one of its method had ended. It keeps nothing on the server, so it outlives a login.
type taskWatcher struct {
	client  *client
	looking sync.Mutex

	mu      sync.Mutex
	pending map[string]*pendingTask
	typical map[string]time.Duration
}

type pendingTask struct {
	method string
	ended  chan *types.TaskInfo // gets nil if vCenter has forgotten the task
}

// wait returns the result of a task that method started.
func (w *taskWatcher) wait(ctx context.Context, method string, ref moRef) (types.AnyType, error) {
	task := &pendingTask{method: method, ended: make(chan *types.TaskInfo, 1)}
	w.mu.Lock()
	w.pending[ref.Value] = task
	pause := w.typical[method]
	w.mu.Unlock()
	defer w.end(ref.Value, nil)

	lost := func(cause error) error {
		return &backends.UnknownOutcomeError{Err: fmt.Errorf("%s: %s may still be running in vCenter: %w", method, ref.Value, cause)}
	}
	for start, failures := time.Now(), 0; ; pause = time.Since(start) {
		select {
		case info := <-task.ended:
			return outcome(method, info)
		case <-ctx.Done():
			return nil, lost(ctx.Err())
		case <-time.After(min(max(pause, shortestPause), longestPause)):
		}
		err := w.look(ctx, task)
		if err == nil {
			failures = 0
		} else if failures++; failures == maxFailedLooks {
			return nil, lost(final(err))
		}
	}
}

func outcome(method string, info *types.TaskInfo) (types.AnyType, error) {
	switch {
	case info == nil:
		return nil, &backends.UnknownOutcomeError{Err: fmt.Errorf("%s: vCenter no longer knows the task", method)}
	case info.Error != nil:
		return nil, refusal(method, info.Error.LocalizedMessage, info.Error.Fault)
	case info.State == types.TaskInfoStateError:
		return nil, refusal(method, "", nil)
	}
	return info.Result, nil
}

// look ends every pending task that is over, unless another look has just ended this one.
func (w *taskWatcher) look(ctx context.Context, wanted *pendingTask) error {
	w.looking.Lock()
	defer w.looking.Unlock()
	if len(wanted.ended) > 0 {
		return nil
	}
	w.mu.Lock()
	unseen := maps.Clone(w.pending)
	w.mu.Unlock()
	var refs []moRef
	for id := range unseen {
		refs = append(refs, moRef{Type: "Task", Value: id})
	}
	tasks, err := w.client.fetch(ctx, refs, "Task", "info")
	if err != nil {
		return err
	}
	for _, task := range tasks {
		delete(unseen, task.ref.Value)
		if info := prop[types.TaskInfo](task, "info"); info.State == types.TaskInfoStateSuccess || info.State == types.TaskInfoStateError {
			w.end(task.ref.Value, &info)
		}
	}
	for id := range unseen {
		w.end(id, nil)
	}
	return nil
}

func (w *taskWatcher) end(id string, info *types.TaskInfo) {
	w.mu.Lock()
	defer w.mu.Unlock()
	task := w.pending[id]
	if task == nil {
		return
	}
	delete(w.pending, id)
	if info != nil && info.CompleteTime != nil {
		w.typical[task.method] = info.CompleteTime.Sub(info.QueueTime)
	}
	task.ended <- info
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
