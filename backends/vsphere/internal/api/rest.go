package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/invctl/invctl/backends"
)

const (
	restRoot      = "/rest/com/vmware/cis/"
	sessionHeader = "vmware-api-session-id"
)

// RESTClient speaks to the tagging service, and logs in only when it is first used. govmomi's client for it
// cannot clear a description, and hides the status of a response.
type RESTClient struct {
	settings *settings
	http     *http.Client
	log      func(backends.Request)

	mu      sync.Mutex
	session string
}

// RESTCall is one request. The resource is a path below restRoot.
type RESTCall struct {
	Verb, Resource, ID, Action string
	Body                       any
}

func (r RESTCall) writes() bool {
	return r.Verb != http.MethodGet && r.Resource != "session" && !strings.HasPrefix(r.Action, "list-")
}

// Do sends a call and decodes the value of its answer into result, which may be nil.
func (c *RESTClient) Do(ctx context.Context, call RESTCall, result any) error {
	session, err := c.login(ctx, "")
	if err != nil {
		return err
	}
	if err = c.send(ctx, call, session, result); !HasStatus(err, http.StatusUnauthorized) {
		return err
	}
	if session, err = c.login(ctx, session); err != nil {
		return err
	}
	return c.send(ctx, call, session, result)
}

// login returns a session other than the lapsed one.
func (c *RESTClient) login(ctx context.Context, lapsed string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == lapsed {
		c.session = ""
		if err := c.send(ctx, RESTCall{Verb: http.MethodPost, Resource: "session"}, "", &c.session); err != nil {
			return "", fmt.Errorf("log in to the tagging service: %w", err)
		}
	}
	return c.session, nil
}

func (c *RESTClient) logout(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == "" {
		return nil
	}
	err := c.send(ctx, RESTCall{Verb: http.MethodDelete, Resource: "session"}, c.session, nil)
	if HasStatus(err, http.StatusUnauthorized) {
		return nil
	}
	return err
}

func (c *RESTClient) send(ctx context.Context, call RESTCall, session string, result any) error {
	request, err := c.newRequest(ctx, call, session)
	if err != nil {
		return err
	}
	method := strings.TrimSpace(call.Verb + " " + call.Resource + " " + call.Action)
	start := time.Now()
	err = c.exchange(request, result)
	c.log(backends.Request{Method: method, Target: call.ID, Write: call.writes(), Duration: time.Since(start), Failed: err != nil})
	return classify(method, err)
}

func (c *RESTClient) newRequest(ctx context.Context, call RESTCall, session string) (*http.Request, error) {
	address := url.URL{Scheme: c.settings.url.Scheme, Host: c.settings.url.Host, Path: restRoot + call.Resource}
	if call.ID != "" {
		address.Path += "/id:" + call.ID
	}
	if call.Action != "" {
		address.RawQuery = "~action=" + call.Action
	}
	var body bytes.Buffer
	if call.Body != nil {
		if err := json.NewEncoder(&body).Encode(call.Body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, call.Verb, address.String(), &body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	if session == "" {
		request.Header.Set("vmware-use-header-authn", "true")
		request.SetBasicAuth(c.settings.username, c.settings.password)
	} else {
		request.Header.Set(sessionHeader, session)
	}
	return request, nil
}

func (c *RESTClient) exchange(request *http.Request, result any) error {
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return &statusError{code: response.StatusCode, header: response.Header, detail: restDetail(body)}
	case result == nil:
		return nil
	}
	return json.Unmarshal(body, &struct{ Value any }{result})
}

// restDetail words the body of an error.
func restDetail(body []byte) string {
	var problem struct {
		Type  string
		Value struct {
			Messages []struct {
				Text string `json:"default_message"`
			}
		}
	}
	if json.Unmarshal(body, &problem) != nil {
		return ""
	}
	words := []string{strings.TrimPrefix(problem.Type, "com.vmware.vapi.std.errors.")}
	for _, message := range problem.Value.Messages {
		words = append(words, message.Text)
	}
	return strings.Join(words, ": ")
}
