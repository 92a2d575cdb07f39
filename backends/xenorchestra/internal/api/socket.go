package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/internal/transport"
)

const (
	maxMessage = 1 << 30 // a whole inventory is one message
	keptBuffer = 1 << 20
)

// socket is one WebSocket, on which JSON-RPC calls run side by side.
type socket struct {
	ws      *websocket.Conn
	timeout time.Duration
	cut     context.CancelFunc // closes it without a word to the server
	closed  chan struct{}
	cause   error                     // why it closed; set before closed is
	heard   atomic.Pointer[time.Time] // when the server last sent a message or a pong
	start   bytes.Buffer              // takes the first keptBuffer bytes of each message

	mu      sync.Mutex
	lastID  int64
	waiting map[int64]chan message
	suspect bool // a call went unanswered, so it takes no more, and is cut when the others have ended
}

// message is a reply or, with a method, a notification.
type message struct {
	id      int64
	method  string
	result  gjson.Result
	refusal *Error
}

// parseMessage neither decodes nor checks a result or a notification. Both can be large, and much of them is not needed.
func parseMessage(text string) (m message, err error) {
	envelope := gjson.Parse(text)
	envelope.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			m.id = value.Int()
		case "method":
			m.method = value.Str
		case "result":
			m.result = value
		case "error":
			err = json.Unmarshal([]byte(value.Raw), &m.refusal)
		}
		return err == nil && m.method == ""
	})
	if !envelope.IsObject() {
		return m, errors.New("a message is not a JSON object")
	}
	return m, err
}

// Listener is told what the server pushes on one socket. It has been told of all that came before a reply when that is handed out.
type Listener interface {
	// Notified gets the whole message, which has not been checked to be valid JSON.
	Notified(method, message string)
	// Lost says that the socket has closed.
	Lost()
}

// errNoHandshake is what a wrong path leads to: xo-server neither accepts nor refuses a handshake there.
var errNoHandshake = errors.New("does not answer: check that the address is Xen Orchestra's root, without the path of a page")

func dial(ctx context.Context, client *http.Client, address string, times Times, listener Listener) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, times.Request)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	//nolint:bodyclose // Dial owns the body
	ws, response, err := websocket.Dial(ctx, address+"/api/", &websocket.DialOptions{HTTPClient: client})
	if err != nil && response != nil {
		err = fmt.Errorf("%s/api/ answered HTTP %d, not with a WebSocket: check the address, and that any proxy passes WebSockets", address, response.StatusCode)
		return nil, transport.ClassifyStatus(err, response.StatusCode, response.Header)
	}
	if err != nil && connected.Load() && errors.Is(err, context.DeadlineExceeded) {
		return nil, &backends.TemporaryError{Err: fmt.Errorf("%s/api/ %w", address, errNoHandshake)}
	}
	if err != nil {
		return nil, transport.Classify(err)
	}
	ws.SetReadLimit(maxMessage)
	life, cut := context.WithCancel(context.Background())
	s := &socket{ws: ws, timeout: times.Request, cut: cut, closed: make(chan struct{}), waiting: map[int64]chan message{}}
	s.noteLife()
	go func() {
		defer cut()
		s.cause = s.receive(life, listener)
		listener.Lost()
		_ = ws.CloseNow() // the cause is already known
		close(s.closed)
	}()
	go s.keepAlive(life, min(times.Ping, times.Request/4))
	return s, nil
}

func (s *socket) keepAlive(life context.Context, every time.Duration) {
	for kit.Sleep(life, every) == nil {
		ctx, cancel := context.WithTimeout(life, s.timeout)
		if s.ws.Ping(ctx) == nil { // a busy server is late with its pong, and receive notices a broken socket
			s.noteLife()
		}
		cancel()
	}
}

func (s *socket) noteLife() { s.heard.Store(new(time.Now())) }

// receive hands out replies and notifications until the socket fails.
func (s *socket) receive(life context.Context, listener Listener) error {
	for {
		text, err := s.readMessage(life)
		if err != nil {
			return err
		}
		s.noteLife()
		m, err := parseMessage(text)
		if err != nil {
			return fmt.Errorf("the server does not speak JSON-RPC: %w", err)
		}
		if m.method != "" {
			listener.Notified(m.method, text)
		} else if waiter := s.forget(m.id); waiter != nil {
			waiter <- m
		}
	}
}

func (s *socket) readMessage(life context.Context) (string, error) {
	_, reader, err := s.ws.Reader(life)
	if err != nil {
		return "", err
	}
	s.start.Reset()
	if _, err := s.start.ReadFrom(io.LimitReader(reader, keptBuffer)); err != nil || s.start.Len() < keptBuffer {
		return s.start.String(), err
	}
	rest, err := io.ReadAll(reader)
	return s.start.String() + string(rest), err
}

func (s *socket) expect() (int64, chan message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	s.waiting[s.lastID] = make(chan message, 1)
	return s.lastID, s.waiting[s.lastID]
}

func (s *socket) forget(id int64) chan message {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiter := s.waiting[id]
	delete(s.waiting, id)
	return waiter
}

// leave ends a call's wait, and a suspect socket with the last of them.
func (s *socket) leave(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, id)
	if s.suspect && len(s.waiting) == 0 {
		s.cut()
	}
}

func (s *socket) call(ctx context.Context, method string, args Params) (gjson.Result, error) {
	if err := ctx.Err(); err != nil {
		return gjson.Result{}, err
	}
	id, waiter := s.expect()
	defer s.leave(id)
	if args == nil {
		args = Params{}
	}
	request, err := json.Marshal(Params{"jsonrpc": "2.0", "id": id, "method": method, "params": args})
	if err != nil {
		return gjson.Result{}, err
	}
	// A cancelled write closes the socket, and other calls are waiting on it.
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timeout)
	defer cancel()
	if err := s.ws.Write(sending, websocket.MessageText, request); err != nil {
		s.cut()
		<-s.closed
		return gjson.Result{}, lost(err)
	}
	return s.await(ctx, waiter, slices.Contains(longMethods, method))
}

// await returns a call's reply. That of a long call is awaited for as long as the server shows life.
func (s *socket) await(ctx context.Context, waiter chan message, long bool) (gjson.Result, error) {
	for left := s.timeout; left > 0; left = s.timeout - time.Since(*s.heard.Load()) {
		select {
		case reply := <-waiter:
			return reply.outcome()
		case <-ctx.Done():
			return gjson.Result{}, transport.Classify(ctx.Err())
		case <-s.closed:
			if len(waiter) > 0 {
				return (<-waiter).outcome()
			}
			return gjson.Result{}, lost(s.cause)
		case <-time.After(left):
		}
		if !long {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.suspect = true
	return gjson.Result{}, transport.NoAnswer(s.timeout)
}

func lost(cause error) error {
	return &backends.UnknownOutcomeError{Err: fmt.Errorf("the connection to Xen Orchestra was lost: %w", cause)}
}

func (m message) outcome() (gjson.Result, error) {
	switch {
	case m.refusal != nil:
		return gjson.Result{}, m.refusal.classified()
	case m.result.Type == gjson.Null:
		// Taken for an empty list, this would read as absence.
		return gjson.Result{}, &backends.UnknownOutcomeError{Err: errors.New("the reply has no result")}
	default:
		return m.result, nil
	}
}

func (s *socket) isUsable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.closed:
		return false
	default:
		return !s.suspect
	}
}

// close ends the login too, which lives only as long as its socket.
func (s *socket) close() {
	defer time.AfterFunc(s.timeout, s.cut).Stop()
	_ = s.ws.Close(websocket.StatusNormalClosure, "") // the socket is closed even if the server does not answer
	<-s.closed
}
