package xenorchestra

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
)

const (
	signInTimeout = time.Minute
	trustHint     = "give the site a caFile, or set insecure: true or XOA_INSECURE=true"
)

// params are the named parameters of a call.
type params map[string]any

// api is all that the kinds know of the protocol. A nil result discards the reply.
type api interface {
	read(ctx context.Context, method string, args params, result any) error
	write(ctx context.Context, method string, args params, result any) error
	close()
}

// client keeps one signed-in socket, and opens another when that is lost.
type client struct {
	config config
	http   *http.Client
	log    func(backends.Request)

	mu     sync.Mutex
	socket *socket
	closed bool
}

// signIn returns a client and the ID of its user.
func signIn(ctx context.Context, config config, log func(backends.Request)) (api, string, error) {
	roundTripper, err := transport.New(config.caFile, config.insecure)
	if err != nil {
		return nil, "", err
	}
	roundTripper.DisableKeepAlives = true
	c := &client{config: config, log: log, http: &http.Client{
		Transport: roundTripper,
		// The credentials are for this address alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	self, err := c.open(ctx)
	if err != nil {
		return nil, "", transport.ExplainConnect(err, config.address(), trustHint)
	}
	return c, self.ID, nil
}

func (c *client) open(ctx context.Context) (user, error) {
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()
	start := time.Now()
	s, err := dial(ctx, c.http, c.config.address())
	c.log(backends.Request{Method: "GET /api/", Duration: time.Since(start), Failed: err != nil})
	if err != nil {
		return user{}, err
	}
	self, err := c.authenticate(ctx, s)
	if err != nil {
		s.close()
		return user{}, err
	}
	c.socket = s
	return self, nil
}

func (c *client) authenticate(ctx context.Context, s *socket) (user, error) {
	var self user
	err := c.send(ctx, s, backends.Request{Method: "session.signIn"}, c.config.credentials, &self)
	switch {
	case hasCode(err, codeBadCredentials):
		return self, fmt.Errorf("%s refused the credentials: check the password, or make a new token if it has expired", c.config.address())
	case err == nil && self.Permission != permissionAdmin:
		return self, fmt.Errorf("%q is not an administrator of %s: use an account with the admin permission, as others cannot read everything", self.Email, c.config.address())
	default:
		return self, err
	}
}

func (c *client) current(ctx context.Context) (*socket, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("the connection to Xen Orchestra has been closed")
	}
	if !c.socket.isOpen() {
		if _, err := c.open(ctx); err != nil {
			return nil, unsent(err)
		}
	}
	return c.socket, nil
}

// unsent reclassifies the failure of a login: whatever became of it, the call that needed it was not sent.
func unsent(err error) error {
	if unknown, ok := errors.AsType[*backends.UnknownOutcomeError](err); ok {
		return &backends.TemporaryError{Err: unknown.Err}
	}
	return err
}

// read asks again if the socket is lost: that is how the server says that a login has lapsed.
func (c *client) read(ctx context.Context, method string, args params, result any) error {
	err := c.call(ctx, backends.Request{Method: method}, args, result)
	if outcomeUnknown(err) && ctx.Err() == nil {
		err = c.call(ctx, backends.Request{Method: method}, args, result)
	}
	return err
}

func (c *client) write(ctx context.Context, method string, args params, result any) error {
	target, _ := args["id"].(string)
	if vm, ok := args["vm"].(string); ok {
		target = vm
	}
	return c.call(ctx, backends.Request{Method: method, Target: target, Write: true}, args, result)
}

func (c *client) call(ctx context.Context, request backends.Request, args params, result any) error {
	s, err := c.current(ctx)
	if err != nil {
		return err
	}
	return c.send(ctx, s, request, args, result)
}

func (c *client) send(ctx context.Context, s *socket, request backends.Request, args params, result any) error {
	start := time.Now()
	reply, err := s.call(ctx, request.Method, args)
	request.Duration, request.Failed = time.Since(start), err != nil
	c.log(request)
	if err == nil && result != nil {
		if err = json.Unmarshal(reply, result); err != nil {
			err = fmt.Errorf("unexpected reply: %w", err)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", request.Method, err)
	}
	return nil
}

func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.socket.close()
}
