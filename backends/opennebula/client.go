package opennebula

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kolo/xmlrpc"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
)

// api is all that the backend knows of the wire. Another client library would replace this file alone.
type api interface {
	// call returns oned's answer, an ID or a document. Besides XML-RPC's own types, an argument may be
	// an objectID or a *node. A call that oned turns down gives a *refusal.
	call(ctx context.Context, method string, args ...any) (string, error)
	// usePassword changes the password of later calls.
	usePassword(password string)
}

// objectID is an ID as the engine holds it, to be sent as an integer.
type objectID string

// The codes of refusals that the backend tells apart.
const (
	codeAuthentication = 0x100
	codeAuthorization  = 0x200
	codeNoSuchObject   = 0x400
)

type refusal struct {
	code    int64
	message string
}

func (r *refusal) Error() string { return r.message }

func refusedWith(err error, code int64) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.code == code
}

const (
	// oned serves 15 connections at once, and its scheduler, web interface and CLI need some of them.
	maxConnections = 8
	answerTimeout  = 5 * time.Minute
)

type client struct {
	http        *http.Client
	url         string
	credentials atomic.Pointer[string]
	slots       chan struct{}
	log         func(backends.Request)
}

func newClient(endpoint *url.URL, credentials string, site backends.Site) (*client, error) {
	wire, err := transport.New(site.Options.Text("caFile"), site.Options.Bool("insecure"))
	if err != nil {
		return nil, err
	}
	wire.DisableKeepAlives = true // an idle connection would hold one of oned's few
	c := &client{url: endpoint.String(), slots: make(chan struct{}, maxConnections), log: site.Log, http: &http.Client{
		Transport: wire,
		Timeout:   answerTimeout,
		// The password is in the body, which a redirect would send elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.credentials.Store(&credentials)
	return c, nil
}

func (c *client) usePassword(password string) {
	name, _, _ := strings.Cut(*c.credentials.Load(), ":")
	c.credentials.Store(new(name + ":" + password))
}

func (c *client) call(ctx context.Context, method string, args ...any) (string, error) {
	body, target, err := c.encode(method, args)
	if err != nil {
		return "", fmt.Errorf("%s: %w", method, err)
	}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	start := time.Now()
	answer, err := c.post(ctx, method, body)
	c.log(backends.Request{
		Method: method, Target: target, Duration: time.Since(start), Failed: err != nil,
		Write: !strings.HasSuffix(method, ".info") && !strings.HasSuffix(method, ".infoextended") && method != "one.system.config",
	})
	return answer, err
}

// encode also returns the first ID among the arguments, for the log.
func (c *client) encode(method string, args []any) (body []byte, target string, err error) {
	params := []any{*c.credentials.Load()}
	for _, arg := range args {
		switch typed := arg.(type) {
		case objectID:
			arg, err = strconv.Atoi(string(typed))
			if target == "" && !strings.HasSuffix(method, ".allocate") {
				target = string(typed)
			}
		case *node:
			arg, err = typed.encode()
		}
		if err != nil {
			return nil, "", err
		}
		params = append(params, arg)
	}
	body, err = xmlrpc.EncodeMethodCall(method, params...)
	return body, target, err
}

func (c *client) post(ctx context.Context, method string, body []byte) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "text/xml")
	response, err := c.http.Do(request)
	if err != nil {
		return "", transport.Classify(fmt.Errorf("%s: %w", method, err))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		err := fmt.Errorf("%s: the server answered HTTP %s: check that the URL is oned's, which usually ends in /RPC2", method, response.Status)
		return "", transport.ClassifyStatus(err, response.StatusCode, response.Header)
	}
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return "", transport.Classify(fmt.Errorf("%s: %w", method, err))
	}
	return decodeAnswer(method, answer)
}

// decodeAnswer reads [success, value or message, code, ...].
func decodeAnswer(method string, response xmlrpc.Response) (string, error) {
	if err := response.Err(); err != nil {
		return "", fmt.Errorf("%s: %w", method, err)
	}
	var fields []any
	if err := response.Unmarshal(&fields); err != nil || len(fields) < 3 {
		return "", &backends.UnknownOutcomeError{Err: fmt.Errorf("%s: the answer is not one of oned's: check the URL", method)}
	}
	value := fmt.Sprint(fields[1])
	if succeeded, _ := fields[0].(bool); !succeeded {
		code, _ := fields[2].(int64)
		// This message goes on to quote a VM's whole context, secrets included.
		if head, _, quotes := strings.Cut(value, "Error parsing: "); quotes {
			value = head + "Error parsing the $VARIABLES of the VM's context or requirements."
		}
		return "", &refusal{code: code, message: value}
	}
	return value, nil
}
