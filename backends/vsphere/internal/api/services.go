package api

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"

	"github.com/invctl/invctl/backends"
)

// Services returns govmomi's client for the other REST services, such as the content library, on this client's login.
func (c *RESTClient) Services() *rest.Client {
	client := rest.NewClient(&vim25.Client{Client: soap.NewClient(c.settings.url, false)})
	client.Transport, client.UserAgent = serviceTransport{c}, "invctl"
	return client
}

type unbounded struct{}

// WithoutDeadline is for a call of Services that is answered only when its long work is done. Only ctx bounds it.
func WithoutDeadline(ctx context.Context) context.Context {
	return context.WithValue(ctx, unbounded{}, true)
}

// serviceTransport logs in, logs each request, and gives each error its class.
type serviceTransport struct{ *RESTClient }

func (t serviceTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		var err error
		body, err = io.ReadAll(request.Body)
		if err = cmp.Or(err, request.Body.Close()); err != nil {
			return nil, err
		}
	}
	session, err := t.login(request.Context(), "")
	if err != nil {
		return nil, err
	}
	response, err := t.try(request, body, session)
	if !HasStatus(err, http.StatusUnauthorized) {
		return response, err
	}
	if session, err = t.login(request.Context(), session); err != nil {
		return nil, err
	}
	return t.try(request, body, session)
}

func (t serviceTransport) try(original *http.Request, body []byte, session string) (*http.Response, error) {
	request, next := original.Clone(original.Context()), t.http.Transport
	request.Header.Set(sessionHeader, session)
	if request.Body, request.ContentLength = http.NoBody, int64(len(body)); len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	if request.Context().Value(unbounded{}) != nil {
		next = t.settings.transport
	}
	resource, id, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/rest/"), "/id:")
	action := request.URL.Query().Get("~action")
	method, start := strings.TrimSpace(request.Method+" "+strings.TrimPrefix(resource, "com/vmware/")+" "+action), time.Now()
	response, err := next.RoundTrip(request)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		detail, _ := io.ReadAll(response.Body) // the status says enough without it
		_ = response.Body.Close()
		response, err = nil, &statusError{code: response.StatusCode, header: response.Header, detail: restDetail(detail)}
	}
	t.log(backends.Request{Method: method, Target: id, Write: request.Method != http.MethodGet && action != "filter", Duration: time.Since(start), Failed: err != nil})
	return response, classify(method, err)
}
