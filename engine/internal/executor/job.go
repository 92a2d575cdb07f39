package executor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/retry"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

const (
	// Attempts at one write: after refusals that are known to be harmless, and after lost replies.
	mostAttempts     = 10
	mostLostAttempts = 3
)

// run is what the jobs of one plan share.
type run struct {
	operations []plan.Operation

	conns    map[string]backends.Conn
	created  sync.Map // the IDs of the objects that it has created, by siteRef
	watchers sync.Map // by site and kind
	retired  sync.Map // the status that each guest had when it was retired, by *plan.Retirement
	// ctx outlasts each job's own, for putting things back and for the looks that jobs share.
	ctx context.Context
}

// waitReport tells of a look at a guest that is not ready. written says that the operation has done all but wait.
type waitReport func(what string, waited time.Duration, written bool)

// job is one operation being carried out.
type job struct {
	op      *plan.Operation
	work    *plan.Work
	conn    backends.Conn
	run     *run
	options Options
	subject spec.Ref
	deletes bool // so its reads need Contents
	// foundByName says that nothing but its name shows the subject to be the result of this create.
	foundByName bool
	before      *backends.GuestStatus // the guest's, or its predecessor's, before it went down
	waited      bool
	onWait      waitReport
	rendered    map[*spec.Template]spec.Secret // with their addresses
	secrets     []string
}

func newJob(op *plan.Operation, conn backends.Conn, run *run, options Options) *job {
	j := &job{op: op, work: plan.WorkOf(op), conn: conn, run: run, options: options, deletes: op.Action == plan.Delete}
	j.subject = j.resolve(j.work.Subject)
	return j
}

func (j *job) kind() *spec.Kind { return j.work.Schema.Kind(j.subject.Kind) }

func (j *job) carryOut(ctx context.Context) (string, error) {
	var err error
	if wait := j.work.Wait; wait != nil && wait.Returns && j.op.Action != plan.Create {
		j.before, err = j.lookBefore(ctx, j.subject.ID)
	}
	if err == nil {
		err = j.write(ctx)
	}
	if err == nil {
		err = j.awaitGuest(ctx)
	}
	return j.subject.ID, j.withoutSecrets(withCause(ctx, err))
}

func (j *job) write(ctx context.Context) (err error) {
	switch task := j.work.Task.(type) {
	case *plan.CreateTask:
		if err = j.create(ctx, task); err == nil {
			err = j.writeVersions(ctx, task.Versions)
		}
	case *plan.UpdateTask:
		if err = j.update(ctx, task); err == nil {
			err = j.writeVersions(ctx, task.Versions)
		}
	case *plan.MarkTask:
		err = j.mark(ctx, task)
	case *plan.LinkTask:
		err = j.link(ctx, task)
	case *plan.UnlinkTask:
		err = j.unlink(ctx, task)
	case *plan.DeleteTask:
		err = j.delete(ctx, task)
	}
	return err
}

// withCause says first that the operation ran out of time, if it did.
func withCause(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) && !errors.Is(err, context.Cause(ctx)) {
		return fmt.Errorf("%w (%w)", context.Cause(ctx), err)
	}
	return err
}

// resolve gives a reference to an object that this run has created its ID.
func (j *job) resolve(ref spec.Ref) spec.Ref {
	if values.Pending(ref) {
		if id, ok := j.run.created.Load(siteRef{j.op.Site, ref}); ok {
			return spec.Ref{Kind: ref.Kind, ID: id.(string)}
		}
	}
	return ref
}

// concrete is a leaf for values.Transform that makes a planned value fit for a backend.
func (j *job) concrete(value any) any {
	switch v := value.(type) {
	case spec.Ref:
		return j.resolve(v)
	case spec.Secret:
		if rendered, ok := j.rendered[v.Template]; ok {
			v = rendered
		}
		j.secrets = append(append(j.secrets, v.Reveal()), v.Ingredients()...)
		return v.Reveal()
	}
	return value
}

// withoutSecrets guards against a platform that quotes a request in its error.
// A very short secret is left, since hiding it would garble the message and so give it away.
func (j *job) withoutSecrets(err error) error {
	const shortest = 4
	if err == nil {
		return nil
	}
	message := err.Error()
	for _, secret := range j.secrets {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortest {
				message = strings.ReplaceAll(message, line, values.Hidden)
			}
		}
	}
	if message == err.Error() {
		return err
	}
	return errors.New(message)
}

// read returns one whole object, or nil if it has gone.
func (j *job) read(ctx context.Context, ref spec.Ref) (*backends.Object, error) {
	objects, err := retry.Read(ctx, j.conn, []backends.Selection{{Kind: ref.Kind, IDs: []string{ref.ID}, NoContents: !j.deletes}})
	if err != nil {
		return nil, fmt.Errorf("read %s %s: %w", ref.Kind, ref.ID, err)
	}
	for i := range objects {
		if object := &objects[i]; live.RefTo(object) == ref {
			live.Normalize(j.work.Schema.Kind(ref.Kind), object)
			return object, nil
		}
	}
	return nil, nil
}

// write is one call, with the test of whether it is still needed.
type write struct {
	// lacks says what is still missing from the object, which is nil if it has gone; "" means nothing.
	lacks func(*backends.Object) string
	// call makes the write, or refuses an object that is not as the plan saw it.
	call func(current *backends.Object, again bool) (backends.Call, error)
	// accepted, if set, is told when the platform has accepted a call. It is for what no read can show.
	accepted func()
}

// ensure is the executor's one rule: read, write, read back. Given a fresh read, it sends the call unless nothing is
// lacking, waits for a read to show the result, and returns the object as it then is. If the reply to a rename is lost,
// for instance, it reads the name, and renames again only if that is still the old one.
func (j *job) ensure(ctx context.Context, ref spec.Ref, current *backends.Object, w write) (*backends.Object, error) {
	pauses, lost, earlier := retry.NewPauses(), 0, failureOf(current)
	reached := func() (bool, error) {
		var err error
		current, err = j.read(ctx, ref)
		return err == nil && w.lacks(current) == "", err
	}
	for attempt := 1; w.lacks(current) != ""; attempt++ {
		call, err := w.call(current, attempt > 1)
		if err != nil {
			return nil, err
		}
		_, err = j.conn.Do(ctx, call)
		if retry.Unknown(err) {
			lost++
		} else if err == nil && w.accepted != nil {
			w.accepted()
		}
		switch {
		case retry.Temporary(err) && attempt < mostAttempts:
			if err := j.pause(ctx, pauses, err); err != nil {
				return nil, err
			}
			if _, err := reached(); err != nil {
				return nil, err
			}
		case err != nil && !retry.Unknown(err):
			return nil, err
		default:
			shows, readErr := retry.Poll(ctx, j.options.Patience, reached)
			switch {
			case readErr != nil:
				return nil, errors.Join(err, readErr)
			case !shows && failureOf(current) != "" && failureOf(current) != earlier:
				return nil, errors.New(current.Failure)
			case !shows && err == nil:
				return nil, fmt.Errorf("the platform accepted the write, but it did not take: %s", w.lacks(current))
			case !shows && lost >= mostLostAttempts:
				return nil, fmt.Errorf("the outcome is unknown (%w): run invctl plan to see where things stand", err)
			}
		}
	}
	if failure := failureOf(current); failure != "" && failure != earlier {
		return nil, errors.New(failure)
	}
	return current, nil
}

func failureOf(object *backends.Object) string {
	if object == nil {
		return ""
	}
	return object.Failure
}

// pause waits before a retry. After an interrupt there is none.
func (j *job) pause(ctx context.Context, pauses *retry.Pauses, cause error) error {
	ctx, stop := j.interruptible(ctx)
	defer stop()
	return pauses.After(ctx, cause)
}

// interruptible returns a context that an interrupt ends too.
func (j *job) interruptible(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	interrupt := j.options.Stop
	go func() {
		select {
		case <-interrupt:
			cancel(ErrInterrupted)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

func changedSincePlan(format string, args ...any) error {
	return fmt.Errorf("%s since the plan was made, so nothing was written: plan again", fmt.Sprintf(format, args...))
}
