// Package opennebula is the backend for OpenNebula 6.10 and 7.x, through oned's XML-RPC API.
package opennebula

import (
	"context"
	"sync"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
	"github.com/invctl/invctl/backends/opennebula/internal/api"
	"github.com/invctl/invctl/spec"
)

// New returns the OpenNebula backend.
func New() backends.Backend { return backend{} }

type backend struct{}

var kinds = sync.OnceValue(func() []*kind {
	vm := virtualMachine()
	all := []*kind{
		cluster(), host(), datastore(), virtualNetwork(), securityGroup(),
		image(), vmGroup(), template(), vm, virtualRouter(vm), group(), user(), vdc(), acl(),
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
	s.Lease = spec.Lease{Kind: "SecurityGroup"}
	for _, k := range kinds() {
		s.Kinds = append(s.Kinds, &k.Kind)
	}
	return s
})

func (backend) Schema() *spec.Schema { return schema() }

func (backend) Connect(ctx context.Context, site backends.Site) (backends.Conn, error) {
	client, user, err := api.Login(ctx, site)
	if err != nil {
		return nil, err
	}
	account, err := parseAnswer(userPool.element, "one.user.info", user)
	if err != nil {
		return nil, err
	}
	c := &conn{client: client, caller: newCaller(account, site.Options), naming: new(sync.Mutex)}
	// Every user may read oned's configuration. It holds oned's key, so it is not kept.
	configuration, err := c.fetch(ctx, "OPENNEBULA_CONFIGURATION", "one.system.config")
	if err != nil {
		return nil, err
	}
	c.policy = readPolicy(configuration, c.caller)
	if c.zone, err = c.askZone(ctx, configuration, site.Options); err != nil {
		return nil, err
	}
	return c, nil
}
