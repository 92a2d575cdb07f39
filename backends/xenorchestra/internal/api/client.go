// Package api is a client of xo-server's JSON-RPC API: the login, the socket and the errors. It knows no kind.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/internal/transport"
)

const trustHint = "give the site a caFile, or set insecure: true or XOA_INSECURE=true"

// longMethods answer only when a guest, a host or a storage has done its work, which can take longer than a request may.
var longMethods = []string{
	"vm.create", "vm.delete", "vm.start", "vm.stop", "vm.suspend", "vm.insertCd", "vm.ejectCd",
	"vm.createInterface", "vif.set", "vif.delete",
	"disk.create", "vdi.set", "vdi.delete", "vbd.disconnect", "vbd.delete", "network.create", "network.set", "network.delete",
}

// Params are the named parameters of a call.
type Params map[string]any

// With sets a parameter, and returns p.
func (p Params) With(name string, value any) Params {
	p[name] = value
	return p
}

// WithText is With for text, which it leaves out if it is empty: the server refuses that.
func (p Params) WithText(name, text string) Params {
	if text != "" {
		p[name] = text
	}
	return p
}

// Times are those of a socket.
type Times struct {
	Handshake time.Duration // how long the server may take to accept it
	Ping      time.Duration // between pings: proxies close a quiet socket, often after a minute, and a call can take longer
	Request   time.Duration // how long the server may take to answer or, during a long call, to show any life
}

// Account is the user that a socket is signed in as.
type Account struct {
	ID          string      `json:"id"`
	Permission  string      `json:"permission"`
	Preferences Preferences `json:"preferences"`
}

// Preferences are what the web interface keeps for a user.
type Preferences struct{ SSHKeys []SSHKey }

// SSHKey is a public key that a user has saved under a title.
type SSHKey struct{ Title, Key string }

// UnmarshalJSON keeps what fits, since the server stores any preferences that it is sent.
func (p *Preferences) UnmarshalJSON(data []byte) error {
	type plain Preferences
	_ = json.Unmarshal(data, (*plain)(p))
	return nil
}

// Client keeps one signed-in socket, and opens another when that is lost. It is safe for concurrent use.
type Client struct {
	config Config
	times  Times
	http   *http.Client
	log    func(backends.Request)
	listen func() Listener

	mu     sync.Mutex
	socket *socket
	closed bool
}

// SignIn returns a client and its user. It calls listen before it opens each socket.
func SignIn(ctx context.Context, config Config, times Times, log func(backends.Request), listen func() Listener) (*Client, Account, error) {
	roundTripper, err := transport.New(config.caFile, config.insecure)
	if err != nil {
		return nil, Account{}, err
	}
	roundTripper.DisableKeepAlives, roundTripper.ResponseHeaderTimeout = true, min(times.Handshake, times.Request)
	c := &Client{config: config, times: times, log: log, listen: listen, http: &http.Client{
		Transport: roundTripper,
		// The credentials are for this address alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	self, err := c.open(ctx)
	if errors.Is(err, errNoHandshake) {
		return nil, Account{}, kit.Final(err) // a wrong address should fail at once
	}
	if err != nil {
		return nil, Account{}, transport.ExplainConnect(err, config.Address(), trustHint)
	}
	return c, self, nil
}

func (c *Client) open(ctx context.Context) (Account, error) {
	start := time.Now()
	s, err := dial(ctx, c.http, c.config.Address(), c.times, c.listen())
	c.log(backends.Request{Method: "GET /api/", Duration: time.Since(start), Failed: err != nil})
	if err != nil {
		return Account{}, err
	}
	self, err := c.authenticate(ctx, s)
	if err != nil {
		s.close()
		return Account{}, err
	}
	c.socket = s
	return self, nil
}

func (c *Client) authenticate(ctx context.Context, s *socket) (Account, error) {
	var self Account
	err := c.send(ctx, s, backends.Request{Method: "session.signIn"}, c.config.credentials, &self)
	switch {
	case HasCode(err, codeBadCredentials) && c.config.credentials["token"] != nil:
		return self, fmt.Errorf("%s refused the credentials: make a new token, as this one is wrong or has expired", c.config.Address())
	case HasCode(err, codeBadCredentials): // the server does not say which was wrong
		return self, fmt.Errorf("%s refused the credentials: the name or the password is wrong, or the account has a second factor; "+
			"one with one-time passwords needs a token, in XOA_TOKEN or the site's token", c.config.Address())
	default:
		return self, err
	}
}

func (c *Client) current(ctx context.Context) (*socket, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("the connection to Xen Orchestra has been closed")
	}
	if !c.socket.isUsable() {
		if _, err := c.open(ctx); err != nil {
			return nil, Unsent(err)
		}
	}
	return c.socket, nil
}

// Unsent reclassifies the failure of a login or a read: whatever became of it, the write that needed it was not sent.
func Unsent(err error) error {
	if unknown, ok := errors.AsType[*backends.UnknownOutcomeError](err); ok {
		return &backends.TemporaryError{Err: unknown.Err}
	}
	return err
}

// Read sends a call that changes nothing. It asks again if the socket is lost: that is how the server says that a login has lapsed.
// A result of type *gjson.Result gets the reply as it came, not checked to be valid JSON.
func (c *Client) Read(ctx context.Context, method string, args Params, result any) error {
	err := c.call(ctx, backends.Request{Method: method}, args, result)
	if kit.IsUnknown(err) && !errors.Is(err, backends.ErrNoAnswer) && ctx.Err() == nil {
		err = c.call(ctx, backends.Request{Method: method}, args, result)
	}
	return err
}

// CatchUp returns when the listener has been told of every change until now: the server pushes each before it takes
// its next call. A socket that has died in silence, or whose login has lapsed, is replaced on the way.
func (c *Client) CatchUp(ctx context.Context) error {
	return c.Read(ctx, "system.getServerVersion", nil, nil)
}

// Write sends a call once. A nil result discards the reply.
func (c *Client) Write(ctx context.Context, method string, args Params, result any) error {
	target, _ := args["id"].(string)
	if vm, ok := args["vm"].(string); ok {
		target = vm
	}
	return c.call(ctx, backends.Request{Method: method, Target: target, Write: true}, args, result)
}

func (c *Client) call(ctx context.Context, request backends.Request, args Params, result any) error {
	s, err := c.current(ctx)
	if err != nil {
		return err
	}
	return c.send(ctx, s, request, args, result)
}

func (c *Client) send(ctx context.Context, s *socket, request backends.Request, args Params, result any) error {
	start := time.Now()
	reply, err := s.call(ctx, request.Method, args)
	request.Duration, request.Failed = time.Since(start), err != nil
	c.log(request)
	if raw, ok := result.(*gjson.Result); ok {
		*raw = reply
	} else if err == nil && result != nil {
		if err = json.Unmarshal([]byte(reply.Raw), result); err != nil {
			err = fmt.Errorf("unexpected reply: %w", err)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", request.Method, err)
	}
	return nil
}

// Close ends the login.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.socket.close()
}
