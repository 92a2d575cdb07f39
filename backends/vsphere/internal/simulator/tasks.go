package simulator

import (
	"errors"
	"strings"
	"sync"
	"time"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// errNotYet keeps a task running; its work is tried again after each change to the inventory.
var errNotYet = errors.New("the task is waiting")

func isTaskMethod(name string) bool { return strings.HasSuffix(name, "_Task") }

func startTask(registry *vcsim.Registry, method *vcsim.Method) *vcsim.Task {
	task := vcsim.CreateTask(method.This, strings.Replace(method.Name, "_Task", "Task", 1), nil)
	task.Info.State = types.TaskInfoStateRunning
	task.Info.StartTime = new(time.Now())
	registry.Put(task)
	task.Info.Key, task.Info.Task = task.Self.Value, task.Self
	return task
}

func finishTask(task *vcsim.Task, result any, err error) {
	task.Info.CompleteTime = new(time.Now())
	if err != nil {
		task.Info.State, task.Info.Error = types.TaskInfoStateError, new(localize(err))
		return
	}
	task.Info.State, task.Info.Result = types.TaskInfoStateSuccess, result
}

func isFinished(task *mo.Task) bool { return task.Info.CompleteTime != nil }

func (c *call) runTask(do work) reference {
	pending := waitingTask{startTask(c.registry, c.method), func() (any, error) {
		if c.lookup(c.method.This) == nil {
			return nil, objectNotFound(c.method.This)
		}
		return do()
	}}
	if c.options.TaskTime == 0 || c.private {
		if !pending.retry() {
			c.waiting = append(c.waiting, pending)
		}
		return pending.task.Self
	}
	time.AfterFunc(c.options.TaskTime, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.waiting = append(c.waiting, pending)
		c.notify()
	})
	return pending.task.Self
}

type waitingTask struct {
	task *vcsim.Task
	do   work
}

// retry says whether the task is over, which it also is once cancelled.
func (w waitingTask) retry() bool {
	if isFinished(&w.task.Task) {
		return true
	}
	result, err := w.do()
	if errors.Is(err, errNotYet) {
		return false
	}
	finishTask(w.task, result, err)
	return true
}

// stockTasks notes the tasks that govmomi runs in goroutines of its own, so that they end before the next call starts.
type stockTasks struct {
	mutex   sync.Mutex
	running []*vcsim.Task
}

func (s *stockTasks) wait() {
	for {
		s.mutex.Lock()
		running := s.running
		s.running = nil
		s.mutex.Unlock()
		if len(running) == 0 {
			return
		}
		for _, task := range running {
			task.Wait()
		}
	}
}

func (s *stockTasks) PutObject(_ *vcsim.Context, object mo.Reference) {
	if task, ok := object.(*vcsim.Task); ok && task.Execute != nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.running = append(s.running, task)
	}
}

func (*stockTasks) Reference() reference                                              { return reference{Type: "stockTasks"} }
func (*stockTasks) UpdateObject(*vcsim.Context, mo.Reference, []types.PropertyChange) {}
func (*stockTasks) RemoveObject(*vcsim.Context, reference)                            {}
