package api

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
)

const (
	shortestPause = 10 * time.Millisecond
	longestPause  = 2 * time.Second
	// longestOutage is how long looks may fail before a task's outcome is given up as unknown.
	longestOutage = 15 * time.Second
)

// taskWatcher waits for tasks. Each look asks for all that are pending in one request, and the first look at a
// task comes when the last one of its method had ended. It keeps nothing on the server, so it outlives a login.
type taskWatcher struct {
	client  *Client
	looking sync.Mutex

	mu      sync.Mutex
	pending map[string]*pendingTask
	typical map[string]time.Duration
}

type pendingTask struct {
	method string
	ended  chan *types.TaskInfo // gets nil if vCenter has forgotten the task
}

// Wait returns the result of a task that method started.
func (c *Client) Wait(ctx context.Context, method string, ref moRef) (types.AnyType, error) {
	w, task := c.tasks, &pendingTask{method: method, ended: make(chan *types.TaskInfo, 1)}
	w.mu.Lock()
	w.pending[ref.Value] = task
	pause := min(max(w.typical[method], shortestPause), longestPause)
	w.mu.Unlock()
	defer w.end(ref.Value, nil)

	err := kit.Sleep(ctx, pause)
	if err == nil {
		err = kit.Poll{First: pause, Longest: longestPause, Outage: longestOutage}.Until(ctx, func() (string, error) {
			switch err := w.look(ctx, task); {
			case len(task.ended) > 0:
				return "", nil
			case err != nil: // whatever kept vCenter from answering, the task runs on
				return "", &backends.UnknownOutcomeError{Err: err}
			}
			return "the task", nil
		})
	}
	if len(task.ended) == 0 {
		return nil, &backends.UnknownOutcomeError{Err: fmt.Errorf("%s: %s may still be running in vCenter: %w", method, ref.Value, err)}
	}
	return outcome(method, <-task.ended)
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
	tasks, err := w.client.Fetch(ctx, refs, "Task", "info")
	if err != nil {
		return err
	}
	for _, task := range tasks {
		delete(unseen, task.Ref.Value)
		if info := Prop[types.TaskInfo](task, "info"); info.State == types.TaskInfoStateSuccess || info.State == types.TaskInfoStateError {
			w.end(task.Ref.Value, &info)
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
