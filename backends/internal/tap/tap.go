// Package tap lets tests watch and disturb the calls that reach a simulator.
package tap

import (
	"slices"
	"sync"
)

// Call is one API request, as the server saw it.
type Call struct {
	Method string // the API's own name, such as Destroy_Task or one.vm.action
	Target string // the ID of the object addressed, if there is one
	Detail string // what else tells two calls apart, such as "poweroff"; never a secret
	Write  bool   // changes the inventory; logins, views and reads do not
}

// Fault is what a server does with a call in place of answering it.
type Fault int

const (
	// None serves the call.
	None Fault = iota
	// Refuse answers with the platform's ordinary error and changes nothing.
	Refuse
	// Busy turns the call away unserved, with HTTP 503 and Retry-After where the protocol has them.
	Busy
	// LoseReply serves the call, then closes the connection without answering.
	LoseReply
	// Ignore reports success and changes nothing.
	Ignore

	// The rest are the work of a proxy in front of the server.

	// BusyAfter serves the call, then answers HTTP 503.
	BusyAfter
	// BadGateway answers HTTP 502, and the call is not served.
	BadGateway
	// BadGatewayAfter serves the call, then answers HTTP 502.
	BadGatewayAfter
	// ResetConnection resets the connection, and the call is not served.
	ResetConnection
	// Hang neither serves nor answers the call, until the client gives up.
	Hang
	// HangAfter serves the call, then is silent until the client gives up.
	HangAfter
)

// Tap records calls and chooses their faults. Its zero value is ready, and it is safe for concurrent use.
type Tap struct {
	mu     sync.Mutex
	calls  []Call
	decide func(Call) Fault
}

// Observe is called by the server before it serves a call, while it holds no lock of its own.
func (t *Tap) Observe(call Call) Fault {
	t.mu.Lock()
	t.calls = append(t.calls, call)
	decide := t.decide
	t.mu.Unlock()
	if decide == nil {
		return None
	}
	return decide(call)
}

// Intercept has decide choose the fault of every later call; nil ends that. It may block, to delay a call.
func (t *Tap) Intercept(decide func(Call) Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.decide = decide
}

// Calls returns the calls since the last Reset, in order of arrival.
func (t *Tap) Calls() []Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.calls)
}

// Writes returns those of Calls that change the inventory.
func (t *Tap) Writes() []Call {
	return slices.DeleteFunc(t.Calls(), func(call Call) bool { return !call.Write })
}

// Reset forgets the calls recorded so far.
func (t *Tap) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = nil
}
