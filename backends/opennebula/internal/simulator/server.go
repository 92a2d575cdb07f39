// Package simulator is a stateful stand-in for oned, OpenNebula's XML-RPC server.
//
// It keeps oned's traps on purpose and shares no code with the client. Its tests replay calls recorded from a real server.
package simulator

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/invctl/invctl/backends/internal/tap"
)

// Auth is the session string of the administrator that every simulator starts with.
const Auth = adminName + ":" + adminPassword

const (
	adminName     = "oneadmin"
	adminPassword = "opennebula"
	maxRequest    = 64 << 20
)

// Options choose a server's behaviour. The zero value is oned 7.4.0 as it was recorded.
type Options struct {
	// Version610 behaves as oned 6.10.5.
	Version610 bool
	// Scheduler deploys each pending VM on the emptiest enabled host whose cluster has the VM's images and networks and
	// an enabled system datastore. It keeps the VMs of an anti-affined role apart, and ignores capacity and all other requirements.
	Scheduler bool
	// Monitor takes hosts from state 0 to 2, gives the built-in datastores free space, and asks each VM's guest agent.
	Monitor bool
	// Machine is the default of the KVM driver's configuration, which oned since 7.2 writes into each new VM that has no OS/MACHINE.
	Machine string
	// Boot is how many reads see a running VM whose guest is not yet up. Without it, 2.
	Boot int
	// Lag is how many reads see background work unfinished: a network or image being created or deleted, a VM between two
	// states, a datastore not yet measured. Writes do not count, so a client that does not wait is caught.
	Lag int
}

// Driver is what becomes of background work.
type Driver int

const (
	// Working finishes it.
	Working Driver = iota
	// Held leaves it pending.
	Held
	// Failing puts networks, images and booting VMs in their error states, and fails what a host does to a running VM.
	Failing
)

// Server is a running simulator.
//
// In the calls that it reports, Target is the object's ID, and Detail is the name for allocate, clone, instantiate and rename,
// "merge" or "replace" for update and updateconf, the action for vm.action, and otherwise the other numbers and flags.
type Server struct {
	tap.Tap
	// URL is the endpoint, for ONE_XMLRPC.
	URL string

	http *http.Server

	mu        *sync.Mutex // one for all the zones of a federation
	inventory *inventory

	load         sync.Mutex
	active, peak int
}

// Start serves a freshly installed oned on a free loopback port.
func Start(options Options) (*Server, error) { return serve(newInventory(options), new(sync.Mutex)) }

func serve(inv *inventory, mu *sync.Mutex) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the OpenNebula simulator: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String() + "/RPC2", inventory: inv, mu: mu}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /RPC2", s.serveHTTP)
	s.http = &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	s.http.SetKeepAlivesEnabled(false)
	go func() { _ = s.http.Serve(listener) }() // it returns when Close is called
	return s, nil
}

// Close stops the server and drops its connections.
func (s *Server) Close() {
	_ = s.http.Close() // a listener that cannot be closed leaves the caller nothing to do
}

// Call runs a method, such as "one.cluster.allocate", as oneadmin and unseen by the tap, then finishes background work
// unless the driver is Held. Parameters are int, bool, string or []int; the result is an int or a string.
func (s *Server) Call(method string, params ...any) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.inventory.settle()
	return s.inventory.serve(request{method, append([]any{Auth}, params...)}, tap.None)
}

// SetDriver decides what becomes of background work from now on.
func (s *Server) SetDriver(driver Driver) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inventory.driver = driver
}

// Settle finishes background work and guests' boots whatever the Lag, unless the driver is Held.
func (s *Server) Settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inventory.settle()
}

// PeakConcurrency is the most requests that were ever in progress at once. A real oned serves 15.
func (s *Server) PeakConcurrency() int {
	s.load.Lock()
	defer s.load.Unlock()
	return s.peak
}

func (s *Server) track(change int) {
	s.load.Lock()
	defer s.load.Unlock()
	s.active += change
	s.peak = max(s.peak, s.active)
}

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength < 0 {
		http.Error(w, "Content-Length is required", http.StatusLengthRequired)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// The count drops before the reply leaves, or a client's next request could overlap with it.
	s.track(1)
	reply, disturbance := s.answer(body)
	s.track(-1)

	if disturbance.Unanswered() {
		disturbance.Answer(w, r)
		return
	}
	text := encodeResponse(reply)
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	_, _ = io.WriteString(w, text) // the client may have left
}

// answer returns a response array or a *fault, and what the tap wants done with the request.
func (s *Server) answer(body []byte) (any, tap.Fault) {
	req, err := decodeRequest(body)
	if err != nil {
		return &fault{faultUnreadable, "Call XML not a proper XML-RPC call.  " + err.Error()}, tap.None
	}
	if req.method == "system.multicall" {
		return s.multicall(req)
	}
	return s.single(req)
}

func (s *Server) single(req request) (any, tap.Fault) {
	disturbance := s.Observe(s.inventory.describe(req))
	if disturbance.Unserved() {
		return nil, disturbance
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	result, err := s.inventory.serve(req, disturbance)
	return response(req.method, result, err), disturbance
}

// multicall runs its entries in order, with no rollback. One that a fault leaves unanswered ends the request there.
func (s *Server) multicall(req request) (any, tap.Fault) {
	entries, ok := multicallEntries(req)
	if !ok {
		return &fault{faultType, "system.multicall takes an array of methodName and params"}, tap.None
	}
	var replies []any
	for _, entry := range entries {
		reply, disturbance := s.single(entry)
		if disturbance.Unanswered() {
			return nil, disturbance
		}
		if _, failed := reply.(*fault); !failed {
			reply = []any{reply}
		}
		replies = append(replies, reply)
	}
	return replies, tap.None
}
