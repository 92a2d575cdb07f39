package transport

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/invctl/invctl/backends"
)

// Timeout returns how long one of a site's requests may take.
func Timeout(site backends.Site) time.Duration {
	return cmp.Or(site.RequestTimeout, backends.DefaultRequestTimeout)
}

// NoAnswer is the error of a request that has run out of time.
func NoAnswer(timeout time.Duration) error {
	return &backends.UnknownOutcomeError{Err: fmt.Errorf("%w within %s: --request-timeout allows longer", backends.ErrNoAnswer, timeout)}
}

// WithDeadline gives each request that long, up to the last byte of its response, and then fails it with NoAnswer.
func WithDeadline(next http.RoundTripper, timeout time.Duration) http.RoundTripper {
	return deadline{next, timeout}
}

type deadline struct {
	next    http.RoundTripper
	timeout time.Duration
}

func (d deadline) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeoutCause(request.Context(), d.timeout, NoAnswer(d.timeout))
	response, err := d.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = body{response.Body, cancel}
	return response, nil
}

// CloseIdleConnections lets http.Client reach the transport underneath.
func (d deadline) CloseIdleConnections() { (&http.Client{Transport: d.next}).CloseIdleConnections() }

type body struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b body) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
