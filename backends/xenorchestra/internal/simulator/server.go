// Package simulator is a strict, stateful stand-in for xo-server's JSON-RPC API. It shares no code with the client.
//
// Like the real server it keeps two views of the hypervisor: the live objects, which writes change, and a cache that
// follows them after Timing.Cache. Reads, ID lookups and "already equal" checks use the cache.
//
// The embedded Tap sees every request, and every WebSocket handshake as the read Handshake. Call.Target is the
// request's id, vm or object parameter. Call.Detail is the name for a create, the tag, custom field, user or subject
// for a call about one, and otherwise the other parameters' names, sorted, as in "CPUs,auto_poweron=true".
// Busy is HTTP 503 for a handshake and XAPI's TOO_BUSY for a request; Refuse is HTTP 403 and XAPI's INTERNAL_ERROR.
// A proxy cannot answer one request on an open socket, so its faults close or stall the whole socket.
//
// A user who is not an admin can read objects, create VMs in a resource set, and change those on which it has the admin role.
package simulator

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/invctl/invctl/backends/internal/tap"
)

const (
	// Handshake is the Method under which the Tap sees a new connection.
	Handshake = "GET /api/"
	// AdminEmail and AdminPassword sign in as the built-in admin.
	AdminEmail    = "admin@example.test"
	AdminPassword = "simulated-password"

	maxRequestBytes = 100 << 20
)

// Server is a running simulator. Its methods are safe for concurrent use, also from a Tap's Intercept.
type Server struct {
	tap.Tap

	URL     string // ws://127.0.0.1:PORT; the API is at /api/
	Token   string // signs in as the admin
	AdminID string
	Lab     Pool // the pool "lab"

	http    *http.Server
	pings   atomic.Int64
	muted   atomic.Bool
	mu      sync.Mutex // guards the fields below, and every socket's session
	world   *world
	sockets map[*socket]struct{}
}

// Start serves the default inventory on loopback until Close.
func Start(timing Timing) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the Xen Orchestra simulator: %w", err)
	}
	s := &Server{URL: "ws://" + listener.Addr().String(), sockets: map[*socket]struct{}{}}
	s.world = newWorld(timing, s.transact, s.broadcast)
	s.AdminID = s.world.addUser(AdminEmail, AdminPassword, permissionAdmin).ID
	s.Token = s.world.issueToken(s.AdminID, defaultTokenLife)
	s.Lab = s.AddPool("lab")
	s.http = &http.Server{Handler: http.HandlerFunc(s.accept), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // returns only when closed
	return s, nil
}

// Close stops the server, its sockets and its timers. It may be called more than once.
func (s *Server) Close() {
	_ = s.http.Close()
	s.transact(s.world.stop)
	s.DropSockets()
}

// OpenSockets counts the connections that neither side has closed.
func (s *Server) OpenSockets() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sockets)
}

// Pings counts the pings that clients have sent.
func (s *Server) Pings() int { return int(s.pings.Load()) }

// DropSockets cuts every connection, as a proxy's timeout does. Calls under way still finish.
func (s *Server) DropSockets() {
	s.mu.Lock()
	sockets := slices.Collect(maps.Keys(s.sockets))
	s.mu.Unlock()
	for _, sock := range sockets {
		s.drop(sock)
	}
}

// MuteNotifications has the changes of the cache go unannounced, or ends that. No real server is known to do so.
func (s *Server) MuteNotifications(muted bool) { s.muted.Store(muted) }

// ExpireSessions has every signed-in socket close, unanswered, at its next message. Signing in again works.
func (s *Server) ExpireSessions() {
	s.transact(func() {
		for sock := range s.sockets {
			if sock.session.userID != "" {
				sock.session.expires = time.Unix(0, 0)
			}
		}
	})
}

// ExpireTokens is ExpireSessions, and no token issued so far signs in again.
func (s *Server) ExpireTokens() {
	s.transact(func() { clear(s.world.tokens) })
	s.ExpireSessions()
}

// transact runs change under the lock and sends what it touched on its way to the cache.
func (s *Server) transact(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.world.commit()
}

// broadcast pushes a message to the signed-in sockets, and builds it only if there is one. The lock is held.
func (s *Server) broadcast(build func() []byte) {
	message := sync.OnceValue(build)
	for sock := range s.sockets {
		if sock.session.userID != "" && !s.muted.Load() {
			sock.send(message())
		}
	}
}

func (s *Server) accept(w http.ResponseWriter, r *http.Request) {
	if r.RequestURI != "/api/" {
		if r.Header.Get("Upgrade") != "" {
			<-r.Context().Done() // xo-server never answers a handshake at another path
		}
		http.NotFound(w, r)
		return
	}
	switch fault := s.Observe(tap.Call{Method: Handshake}); {
	case fault == tap.Refuse:
		http.Error(w, "forbidden", http.StatusForbidden)
		return
	case fault.Unanswered():
		fault.Answer(w, r)
		return
	}
	sock := &socket{wake: make(chan struct{}, 1)}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{OnPingReceived: func(context.Context, []byte) bool {
		s.pings.Add(1)
		return !sock.stalled.Load()
	}})
	if err != nil {
		return // Accept has answered
	}
	conn.SetReadLimit(maxRequestBytes)
	sock.conn = conn
	s.serve(r.Context(), sock)
}

// serve answers each message in a goroutine of its own, so a slow call is overtaken by later ones.
func (s *Server) serve(ctx context.Context, sock *socket) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.drop(sock)
	if !s.register(sock) {
		return
	}
	go sock.writeUntilDone(ctx)
	for {
		_, message, err := sock.conn.Read(ctx)
		if err != nil || s.expired(sock) {
			return
		}
		if !sock.stalled.Load() {
			go s.answer(sock, message)
		}
	}
}

// register reports whether the server still runs.
func (s *Server) register(sock *socket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets[sock] = struct{}{}
	return !s.world.stopped
}

func (s *Server) expired(sock *socket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.world.ended(sock.session)
}

func (s *Server) drop(sock *socket) {
	s.transact(func() { delete(s.sockets, sock) })
	_ = sock.conn.CloseNow()
}

// socket is one connection. Its outbox has no bound, so a client that does not read stalls nobody else.
type socket struct {
	conn    *websocket.Conn
	session session
	stalled atomic.Bool // a proxy passes nothing on, in either direction
	wake    chan struct{}
	mu      sync.Mutex
	outbox  [][]byte
}

func (s *socket) send(message []byte) {
	if s.stalled.Load() {
		return
	}
	s.mu.Lock()
	s.outbox = append(s.outbox, message)
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *socket) writeUntilDone(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
		s.mu.Lock()
		messages := s.outbox
		s.outbox = nil
		s.mu.Unlock()
		for _, message := range messages {
			if s.conn.Write(ctx, websocket.MessageText, message) != nil {
				return
			}
		}
	}
}
