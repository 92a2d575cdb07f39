// Package transport holds what every platform's HTTP client needs: TLS options, and the meaning of a failed request.
package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// The site options for TLS.
var (
	CAFileField   = spec.Field{Name: "caFile", Flags: spec.FilePath, Doc: "PEM file of the certificate authorities to trust."}
	InsecureField = spec.Field{Name: "insecure", Type: spec.Bool, Doc: "Skip the check of the server's certificate."}
)

const (
	connectTimeout    = 15 * time.Second
	longestRetryAfter = 5 * time.Minute
)

// New returns a transport that verifies servers against caFile or, without one, the system's authorities.
func New(caFile string, insecure bool) (*http.Transport, error) {
	config := &tls.Config{InsecureSkipVerify: insecure, MinVersion: tls.VersionTLS12}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("read the CA file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the CA file %s holds no certificate in PEM format", caFile)
		}
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     30 * time.Second,
	}, nil
}

// Classify gives the error of a request that got no response its class.
func Classify(err error) error {
	switch {
	case err == nil, Untrusted(err), errors.Is(err, context.Canceled):
		return err
	case unreachable(err):
		return &backends.TemporaryError{Err: err}
	default:
		return &backends.UnknownOutcomeError{Err: err}
	}
}

// ClassifyStatus gives the error of an HTTP response its class. Other statuses leave it as it is.
func ClassifyStatus(err error, status int, header http.Header) error {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return &backends.TemporaryError{Err: err, RetryAfter: retryAfter(header.Get("Retry-After"))}
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout: // the fault may have come after the change
		return &backends.UnknownOutcomeError{Err: err}
	default:
		return err
	}
}

// ExplainConnect rewords a failure to reach address as one line that says what to do, and drops its class:
// a wrong address should fail at once. trustHint names the platform's ways to trust a certificate.
func ExplainConnect(err error, address, trustHint string) error {
	cause := err
	if request, ok := errors.AsType[*url.Error](err); ok {
		cause = request.Err // its own text repeats the URL, which may hold credentials
	}
	switch {
	case Untrusted(err):
		return fmt.Errorf("the certificate of %s is not trusted (%s): %s", address, cause.Error(), trustHint)
	case unreachable(err):
		return fmt.Errorf("cannot reach %s (%s): check the address, the port and the network", address, cause.Error())
	default:
		return err
	}
}

// Untrusted reports whether a request failed on the server's certificate.
func Untrusted(err error) bool {
	_, failed := errors.AsType[*tls.CertificateVerificationError](err)
	return failed
}

func unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// retryAfter reads seconds or a date, and keeps an absurd one from hanging a run.
func retryAfter(header string) time.Duration {
	var pause time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		pause = time.Until(at)
	}
	return min(max(pause, 0), longestRetryAfter)
}
