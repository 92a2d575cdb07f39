package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/invctl/invctl/backends"
)

func class(err error) string {
	if temporary, ok := errors.AsType[*backends.TemporaryError](err); ok {
		return "temporary, after " + temporary.RetryAfter.String()
	}
	if _, ok := errors.AsType[*backends.UnknownOutcomeError](err); ok {
		return "unknown"
	}
	return "final"
}

func TestClassifyStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
		for _, test := range []struct {
			status           int
			retryAfter, want string
		}{
			{400, "", "final"}, {404, "", "final"}, {501, "", "final"},
			{500, "", "unknown"}, {502, "", "unknown"}, {504, "", "unknown"},
			{408, "", "temporary, after 0s"},
			{429, "7", "temporary, after 7s"},
			{503, in(time.Minute), "temporary, after 1m0s"},
			{503, in(-time.Minute), "temporary, after 0s"},
			{503, "-1", "temporary, after 0s"},
			{503, "86400", "temporary, after 5m0s"},
		} {
			if got := class(ClassifyStatus(io.EOF, test.status, http.Header{"Retry-After": {test.retryAfter}})); got != test.want {
				t.Errorf("%+v: got %s", test, got)
			}
		}
	})
}

func TestClassify(t *testing.T) {
	for cause, want := range map[error]string{
		&net.OpError{Op: "dial", Err: io.EOF}:          "temporary, after 0s",
		&net.OpError{Op: "proxyconnect", Err: io.EOF}:  "temporary, after 0s",
		&net.OpError{Op: "read", Err: io.EOF}:          "unknown",
		io.ErrUnexpectedEOF:                            "unknown",
		context.DeadlineExceeded:                       "unknown",
		context.Canceled:                               "final",
		&tls.CertificateVerificationError{Err: io.EOF}: "final",
	} {
		if got := class(Classify(&url.Error{Op: "Post", Err: cause})); got != want {
			t.Errorf("%v: got %s, want %s", cause, got, want)
		}
	}
}
