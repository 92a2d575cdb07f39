package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/session"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/internal/transport"
	"github.com/invctl/invctl/spec"
)

const trustHint = "give the site a caFile or a thumbprint, or set GOVC_TLS_CA_CERTS; insecure or GOVC_INSECURE=true skips the check"

// SiteFields are the options of a site that say how to reach its vCenter.
func SiteFields() []spec.Field {
	return []spec.Field{
		{Name: "url", Doc: "The vCenter, as a host name or a URL. Without it, GOVC_URL or VSPHERE_SERVER and their credentials apply."},
		{Name: "username", Flags: spec.MayBeSecret, Doc: "The user to log in as, such as ops@vsphere.local."},
		{Name: "password", Type: spec.Password, Doc: "That user's password."},
		transport.CAFileField,
		{Name: "thumbprint", Normalize: kit.Typed(NormalizeThumbprint), Doc: "SHA-256 or SHA-1 thumbprint of the one certificate to accept."},
		transport.InsecureField,
	}
}

// settings is a site's options, completed from the environment.
type settings struct {
	url                *url.URL // without credentials
	username, password string
	transport          *http.Transport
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
