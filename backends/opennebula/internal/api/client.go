// Package api logs in to oned and makes its XML-RPC calls. It knows no kind of object.
package api

import (
	"bytes"
	"context"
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

// ID is an object's ID as text, to be sent as an integer.
type ID string

// Document is an argument that is sent as text, such as an object's attributes.
type Document interface {
	Encode() (string, error)
}

// MaxConnections leaves some of the 15 that oned serves at once to its scheduler, web interface and CLI.
const MaxConnections = 8

// Client is safe for concurrent use.
type Client struct {
	// Address is the endpoint without credentials.
	Address string

	http        *http.Client
	url         string
	credentials atomic.Pointer[string]
	slots       chan struct{}
	log         func(backends.Request)
}

func newClient(endpoint *url.URL, credentials string, site backends.Site) (*Client, error) {
	wire, err := transport.New(site.Options.Text("caFile"), site.Options.Bool("insecure"))
	if err != nil {
		return nil, err
	}
	wire.DisableKeepAlives = true // an idle connection would hold one of oned's few
	c := &Client{url: endpoint.String(), slots: make(chan struct{}, MaxConnections), log: site.Log, http: &http.Client{
		Transport: transport.WithDeadline(wire, transport.Timeout(site)),
		// The password is in the body, which a redirect would send elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.Address = (&url.URL{Scheme: endpoint.Scheme, Host: strings.ToLower(endpoint.Host), Path: endpoint.Path}).String()
	c.credentials.Store(&credentials)
	return c, nil
}

// UsePassword changes the password of later calls.
func (c *Client) UsePassword(password string) {
	name, _, _ := strings.Cut(*c.credentials.Load(), ":")
	c.credentials.Store(new(name + ":" + password))
}

// Call returns oned's answer, an ID or a document. Besides XML-RPC's own types, an argument may be an ID or a Document.
func (c *Client) Call(ctx context.Context, method string, args ...any) (string, error) {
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
		Write: IsWrite(method),
	})
	return answer, err
}

// IsWrite reports whether a method may change anything.
func IsWrite(method string) bool {
	verb := method[strings.LastIndexByte(method, '.')+1:]
	return !strings.HasPrefix(verb, "info") && verb != "monitoring" && !strings.HasPrefix(method, "one.system.")
}

// encode also returns the first ID among the arguments, for the log.
func (c *Client) encode(method string, args []any) (body []byte, target string, err error) {
	params := []any{*c.credentials.Load()}
	for _, arg := range args {
		switch typed := arg.(type) {
		case ID:
			arg, err = strconv.Atoi(string(typed))
			if target == "" && !strings.HasSuffix(method, ".allocate") {
				target = string(typed)
			}
		case Document:
			arg, err = typed.Encode()
		}
		if err != nil {
			return nil, "", err
		}
		params = append(params, arg)
	}
	body, err = xmlrpc.EncodeMethodCall(method, params...)
	return body, target, err
}

func (c *Client) post(ctx context.Context, method string, body []byte) (string, error) {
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
