package vsphere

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
	"strconv"
	"strings"

	"github.com/vmware/govmomi/session"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
	"github.com/invctl/invctl/spec"
)

const (
	stopGuest    = "guest"
	stopPowerOff = "powerOff"

	trustHint = "give the site a caFile or a thumbprint, or set GOVC_TLS_CA_CERTS; insecure or GOVC_INSECURE=true skips the check"
)

func siteFields() []spec.Field {
	return []spec.Field{
		{Name: "url", Doc: "The vCenter, as a host name or a URL. Without it, GOVC_URL or VSPHERE_SERVER and their credentials apply."},
		{Name: "username", Flags: spec.MayBeSecret, Doc: "The user to log in as, such as ops@vsphere.local."},
		{Name: "password", Type: spec.Password, Doc: "That user's password."},
		transport.CAFileField,
		{Name: "thumbprint", Normalize: normalizeThumbprint, Doc: "SHA-256 or SHA-1 thumbprint of the one certificate to accept."},
		transport.InsecureField,
		{Name: "stop", Enum: []string{stopGuest, stopPowerOff},
			Doc: "How a VM is stopped: guest, the default, asks VMware Tools to shut it down; powerOff cuts its power."},
		{Name: "skipVMs", Type: spec.List,
			Doc: "IDs of VMs to treat as another's while vCenter cannot read them. Any other such VM gets a warning, and stops the creation of VMs."},
	}
}

// settings is a site's options, completed from the environment.
type settings struct {
	url                *url.URL // without credentials
	username, password string
	transport          *http.Transport
	powerOff           bool
	skipVMs            []string
}

// access is what one source says about reaching a vCenter.
type access struct {
	address, username, password string
	caFile, knownHosts          string
	insecure                    bool
}

func readSettings(site backends.Site) (*settings, error) {
	options := site.Options
	from := access{address: options.Text("url")}
	if from.address == "" {
		var err error
		if from, err = accessFromEnvironment(site.Getenv); err != nil {
			return nil, err
		}
	}
	if from.address == "" {
		return nil, errors.New("no vCenter is named: set GOVC_URL or VSPHERE_SERVER, or give the site a url")
	}
	address, user, err := transport.ParseURL(strings.TrimSuffix(from.address, "/"), "https")
	if err != nil {
		return nil, fmt.Errorf("the vCenter's address is not valid (%w): write a host name, or a URL such as https://vcenter.example.com/sdk", err)
	}
	address.Path = cmp.Or(address.Path, "/sdk")
	embedded, _ := user.Password()
	s := &settings{
		url:      address,
		username: cmp.Or(options.Text("username"), from.username, user.Username()),
		password: cmp.Or(options.Text("password"), from.password, embedded),
		powerOff: options.Text("stop") == stopPowerOff,
		skipVMs:  options.Texts("skipVMs"),
	}
	if s.username == "" || s.password == "" {
		return nil, fmt.Errorf("no login for %s: %s", address, credentialsHint(options))
	}
	s.transport, err = newTransport(options, from, address)
	return s, err
}

func credentialsHint(options spec.Values) string {
	if options.Text("url") != "" {
		return "give the site a username and a password; credentials from the environment are never sent to a url from a file"
	}
	return "set GOVC_USERNAME and GOVC_PASSWORD beside GOVC_URL, or VSPHERE_USER and VSPHERE_PASSWORD beside VSPHERE_SERVER"
}

// accessFromEnvironment never mixes the two families of variables, so credentials go only where they belong.
func accessFromEnvironment(getenv func(string) string) (access, error) {
	isSet := func(name string) bool {
		on, err := strconv.ParseBool(getenv(name))
		return on && err == nil
	}
	if address := getenv("GOVC_URL"); address != "" {
		username, usernameErr := valueOrFile(getenv, "GOVC_USERNAME")
		password, passwordErr := valueOrFile(getenv, "GOVC_PASSWORD")
		return access{
			address: address, username: username, password: password,
			caFile: getenv("GOVC_TLS_CA_CERTS"), knownHosts: getenv("GOVC_TLS_KNOWN_HOSTS"), insecure: isSet("GOVC_INSECURE"),
		}, cmp.Or(usernameErr, passwordErr)
	}
	return access{
		address: getenv("VSPHERE_SERVER"), username: getenv("VSPHERE_USER"), password: getenv("VSPHERE_PASSWORD"),
		insecure: isSet("VSPHERE_ALLOW_UNVERIFIED_SSL"),
	}, nil
}

// valueOrFile reads a variable as govc does: if a file has that path, the value is what the file holds.
func valueOrFile(getenv func(string) string, name string) (string, error) {
	value, err := session.Secret(getenv(name))
	if err != nil { // it has the path, which may yet be the password
		return "", fmt.Errorf("%s names a file that this user may not read", name)
	}
	return value, nil
}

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

var normalizeThumbprint = normalizer(func(text string) (string, error) {
	sum, err := parseThumbprint(text)
	return formatThumbprint(sum), err
})
