package api

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/invctl/invctl/backends/internal/transport"
	"github.com/invctl/invctl/spec"
)

func newTransport(options spec.Values, from access, address *url.URL) (*http.Transport, error) {
	thumbprint, insecure := options.Text("thumbprint"), options.Bool("insecure")
	if !options.Has("insecure") && !options.Has("caFile") {
		insecure = from.insecure
	}
	if thumbprint == "" && from.knownHosts != "" && !insecure && !options.Has("caFile") {
		var err error
		if thumbprint, err = knownThumbprint(from.knownHosts, address); err != nil {
			return nil, err
		}
	}
	t, err := transport.New(cmp.Or(options.Text("caFile"), from.caFile), insecure)
	if err != nil || thumbprint == "" {
		return t, err
	}
	return t, pin(t.TLSClientConfig, thumbprint)
}

// knownThumbprint looks in a file of govc's, which has a host and a thumbprint on each line.
func knownThumbprint(file string, address *url.URL) (string, error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read GOVC_TLS_KNOWN_HOSTS: %w", err)
	}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		if len(words) == 2 && strings.TrimSuffix(words[0], ":443") == strings.TrimSuffix(address.Host, ":443") {
			return words[1], nil
		}
	}
	return "", nil
}

// pin replaces the check against authorities by one against a thumbprint.
func pin(config *tls.Config, thumbprint string) error {
	want, err := parseThumbprint(thumbprint)
	if err != nil {
		return err
	}
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		raw := state.PeerCertificates[0].Raw
		long, short := sha256.Sum256(raw), sha1.Sum(raw)
		if bytes.Equal(want, long[:]) || bytes.Equal(want, short[:]) {
			return nil
		}
		return &tls.CertificateVerificationError{
			UnverifiedCertificates: state.PeerCertificates,
			Err:                    fmt.Errorf("its thumbprint is %s, not the one given", formatThumbprint(long[:])),
		}
	}
	return nil
}

func parseThumbprint(text string) ([]byte, error) {
	sum, err := hex.DecodeString(strings.ReplaceAll(text, ":", ""))
	if err != nil || (len(sum) != sha1.Size && len(sum) != sha256.Size) {
		return nil, fmt.Errorf("%q is not a thumbprint: write the 20 or 32 bytes of a SHA-1 or SHA-256 sum, as in 4C:3D:58:…", text)
	}
	return sum, nil
}

func formatThumbprint(sum []byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":")
}

// NormalizeThumbprint spells a SHA-1 or SHA-256 thumbprint as vCenter does.
func NormalizeThumbprint(text string) (string, error) {
	sum, err := parseThumbprint(text)
	return formatThumbprint(sum), err
}
