package api

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

var errNotSent = errors.New("the test sends nothing")

type nowhere struct{}

func (nowhere) RoundTrip(*http.Request) (*http.Response, error) { return nil, errNotSent }

func TestTheSandboxDownloadsOnlyFromLoopback(t *testing.T) {
	for address, allowed := range map[string]bool{"http://127.0.0.1/a.ova": true, "https://images.invalid/a.ova": false} {
		for _, sandboxed := range []bool{true, false} {
			_, err := download{t.Context(), nowhere{}, sandboxed}.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)) //nolint:bodyclose // there is none
			if passed := errors.Is(err, errNotSent); passed != (allowed || !sandboxed) {
				t.Errorf("%s, with sandboxed %t: %v", address, sandboxed, err)
			}
		}
	}
}
