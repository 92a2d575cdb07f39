package opennebula

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/opennebula/internal/api"
)

// objectID is an ID as the engine holds it, which is sent as an integer.
type objectID = api.ID

var poll = kit.Poll{Outage: time.Minute}

type conn struct {
	client *api.Client
	zone   zone
	caller caller
	policy policy
	// naming is held from allocate to chown. Until then the name is taken among the caller's own,
	// and for some kinds oned's check of a name is not safe against a second allocate.
	naming *sync.Mutex
}

func (c *conn) Endpoint() backends.Endpoint {
	return backends.Endpoint{Address: c.client.Address, ID: c.client.Address, ByAddress: true, User: c.caller.name}
}

// Close has nothing to do: every call carries the credentials, on a connection of its own.
func (c *conn) Close(context.Context) error { return nil }

func (c *conn) call(ctx context.Context, method string, args ...any) (string, error) {
	return c.client.Call(ctx, method, args...)
}

// send makes a call whose answer says nothing.
func (c *conn) send(ctx context.Context, method string, args ...any) error {
	_, err := c.call(ctx, method, args...)
	return err
}

// fetch makes a call whose answer is a document with that root.
func (c *conn) fetch(ctx context.Context, root, method string, args ...any) (*node, error) {
	answer, err := c.call(ctx, method, args...)
	if err != nil {
		return nil, err
	}
	return parseAnswer(root, method, answer)
}

func parseAnswer(root, method, answer string) (*node, error) {
	element, err := parseXML(answer)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	if element.name != root {
		return nil, fmt.Errorf("%s: the answer is a %s, and not a %s", method, element.name, root)
	}
	return element, nil
}
