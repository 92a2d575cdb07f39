// Package opennebula is the backend for OpenNebula 6.10 and 7.x, through oned's XML-RPC API.
package opennebula

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
	"github.com/invctl/invctl/spec"
)

// New returns the OpenNebula backend.
func New() backends.Backend { return backend{} }

type backend struct{}

var kinds = sync.OnceValue(func() []*kind {
	all := []*kind{
		cluster(), host(), datastore(), virtualNetwork(), securityGroup(),
		image(), template(), virtualMachine(), group(), user(), vdc(),
	}
	for _, k := range all {
		k.complete()
	}
	return all
})

var schema = sync.OnceValue(func() *spec.Schema {
	s := &spec.Schema{Name: "opennebula", Site: []spec.Field{
		{Name: "url", Doc: "oned's XML-RPC endpoint, such as https://one.example.com/RPC2. Without it ONE_XMLRPC applies."},
		{Name: "username", Doc: "The user to act as. Without url and username, the file that ONE_AUTH names applies."},
		{Name: "password", Type: spec.Password, Flags: spec.Sensitive, Doc: "The user's password or login token."},
		{Name: "zone", Type: spec.Int, Doc: "The ID of the zone that the endpoint must be. It is only a check: invctl asks the server."},
		ownersOption,
		transport.CAFileField, transport.InsecureField,
	}}
	for _, k := range kinds() {
		s.Kinds = append(s.Kinds, &k.Kind)
	}
	return s
})

func (backend) Schema() *spec.Schema { return schema() }

func (backend) Connect(ctx context.Context, site backends.Site) (backends.Conn, error) {
	endpoint, err := endpointOf(site)
	if err != nil {
		return nil, err
	}
	credentials, err := credentialsOf(site)
	if err != nil {
		return nil, err
	}
	client, err := newClient(endpoint, credentials, site)
	if err != nil {
		return nil, err
	}
	address := (&url.URL{Scheme: endpoint.Scheme, Host: strings.ToLower(endpoint.Host), Path: endpoint.Path}).String()
	c := &conn{api: client, address: address}

	self, err := c.fetch(ctx, "USER", "one.user.info", -1)
	if refusedWith(err, codeAuthentication) {
		name, _, _ := strings.Cut(credentials, ":")
		return nil, fmt.Errorf("%s refused the login of %q: check the password or token, and that the user is enabled", address, name)
	}
	if err != nil {
		return nil, transport.ExplainConnect(err, address, "set caFile or insecure on the site, or SSL_CERT_FILE")
	}
	c.caller = newCaller(self, site.Options)
	if c.zone, err = c.askZone(ctx, site.Options); err != nil {
		return nil, err
	}
	return c, nil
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
