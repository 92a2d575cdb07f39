package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
)

// Login returns a client for the site, and oned's description of the user who has logged in.
// Its error is one line that says what to do.
func Login(ctx context.Context, site backends.Site) (client *Client, user string, err error) {
	endpoint, err := endpointOf(site)
	if err != nil {
		return nil, "", err
	}
	credentials, err := credentialsOf(site)
	if err != nil {
		return nil, "", err
	}
	if client, err = newClient(endpoint, credentials, site); err != nil {
		return nil, "", err
	}
	const self = -1
	user, err = client.Call(ctx, "one.user.info", self)
	if Refused(err, NotAuthenticated) {
		name, _, _ := strings.Cut(credentials, ":")
		return nil, "", fmt.Errorf("%s refused the login of %q: check the password or token, and that the user is enabled", client.Address, name)
	}
	if err != nil {
		return nil, "", transport.ExplainConnect(err, client.Address, "set caFile or insecure on the site, or SSL_CERT_FILE")
	}
	return client, user, nil
}

func endpointOf(site backends.Site) (*url.URL, error) {
	address := cmp.Or(site.Options.Text("url"), site.Getenv("ONE_XMLRPC"))
	if address == "" {
		return nil, errors.New("no OpenNebula endpoint: set ONE_XMLRPC, such as http://one.example.com:2633/RPC2, or give the site a url")
	}
	endpoint, user, err := transport.ParseURL(address, "")
	if err != nil {
		return nil, fmt.Errorf("the OpenNebula endpoint is not an http or https URL (%w): write it as http://one.example.com:2633/RPC2", err)
	}
	endpoint.User = user // for a proxy's basic authentication; net/http keeps the password out of its errors
	if endpoint.Path == "" || endpoint.Path == "/" {
		endpoint.Path = "/RPC2"
	}
	return endpoint, nil
}

// credentialsOf returns "user:password", as every call carries it.
func credentialsOf(site backends.Site) (string, error) {
	name, password := site.Options.Text("username"), site.Options.Text("password")
	switch {
	case name != "" && password != "":
		return name + ":" + password, nil
	case site.Options.Text("url") != "":
		return "", errors.New("a site with a url needs its own username and password: ONE_AUTH goes only to ONE_XMLRPC")
	case name != "" || password != "":
		return "", errors.New("give the site both username and password, or neither")
	}
	path := site.Getenv("ONE_AUTH")
	if home := site.Getenv("HOME"); path == "" && home != "" {
		path = filepath.Join(home, ".one", "one_auth")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		// The path is not repeated: people put user:password itself in ONE_AUTH.
		return "", fmt.Errorf("cannot read the OpenNebula credentials (%w): set ONE_AUTH to the path of a file that holds user:password", cmp.Or(errors.Unwrap(err), err))
	}
	line, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")), "\n")
	if !strings.Contains(line, ":") {
		return "", fmt.Errorf("%s must hold one line, user:password", path)
	}
	return strings.TrimSpace(line), nil
}
