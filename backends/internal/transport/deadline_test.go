package transport

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
)

// Case 72.
func TestDeadlineCoversHeadersAndBody(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	client := &http.Client{Transport: WithDeadline(server.Client().Transport, 200*time.Millisecond)}
	for _, path := range []string{"/headers", "/body"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := client.Do(request)
		if err == nil {
			_, err = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		if !errors.Is(err, backends.ErrNoAnswer) || !strings.Contains(err.Error(), "--request-timeout") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
