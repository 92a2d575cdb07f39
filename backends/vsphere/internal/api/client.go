// Package api speaks to a vCenter: it logs in, carries SOAP and REST calls, reads properties in pages, waits for tasks
// and gives each error its class. It knows nothing of invctl's kinds.
package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
)

type moRef = types.ManagedObjectReference

// harmless lists the methods in use that leave the inventory as it is.
var harmless = map[string]bool{
	"RetrieveServiceContent": true, "Login": true, "Logout": true, "CreateContainerView": true, "DestroyView": true,
	"RetrievePropertiesEx": true, "ContinueRetrievePropertiesEx": true, "QueryEvents": true, "CreateImportSpec": true, "RecommendDatastores": true,
	"GetCustomizationSpec": true,
}

// Client is a login to one vCenter, and the soap.RoundTripper for govmomi's methods.
// It logs each request, gives each error its class, and renews a login that has lapsed.
type Client struct {
	Content types.ServiceContent
	REST    *RESTClient

	settings  *settings
	soap      *soap.Client
	tasks     *taskWatcher
	newer     map[string][]int
	log       func(backends.Request)
	sandboxed bool

	requestTimeout time.Duration

	renewing sync.Mutex
	logins   atomic.Int64
}

// Dial logs in. newer has, for each property that not every vCenter has, the version of the API that added it.
func Dial(ctx context.Context, site backends.Site, newer map[string][]int) (*Client, error) {
	s, err := readSettings(site)
	if err != nil {
		return nil, err
	}
	c := &Client{settings: s, soap: soap.NewClient(s.url, false), log: site.Log, newer: newer, sandboxed: site.Getenv("INVCTL_SANDBOX") != ""}
	c.requestTimeout = transport.Timeout(site)
	c.REST = &RESTClient{settings: s, http: &c.soap.Client, log: site.Log}
	c.tasks = &taskWatcher{client: c, pending: map[string]*pendingTask{}, typical: map[string]time.Duration{}}
	// Long work is a task, which is polled, so one deadline suits every request of both protocols.
	c.soap.Transport, c.soap.UserAgent = transport.WithDeadline(s.transport, c.requestTimeout), "invctl"
	// A redirect would take the password to an address that nobody named.
	c.soap.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	if c.Content, err = methods.GetServiceContent(ctx, sender(c.send)); err != nil {
		return nil, transport.ExplainConnect(fmt.Errorf("%s does not answer as a vCenter: %w", s.url, err), s.url.String(), trustHint)
	}
	if c.Content.CustomFieldsManager == nil {
		return nil, fmt.Errorf("%s is not a vCenter: connect to the vCenter that manages this host", s.url)
	}
	return c, c.login(ctx)
}

// Address is the vCenter's URL, without credentials.
func (c *Client) Address() string { return c.settings.url.String() }

// Logins counts the logins so far. What the server keeps for a session, such as a view, does not outlive one.
func (c *Client) Logins() int64 { return c.logins.Load() }

// Close logs out.
func (c *Client) Close(ctx context.Context) error {
	defer c.settings.transport.CloseIdleConnections()
	return errors.Join(c.REST.logout(ctx), c.logout(ctx))
}

func (c *Client) login(ctx context.Context) error {
	s := c.settings
	_, err := methods.Login(ctx, sender(c.send), &types.Login{This: *c.Content.SessionManager, UserName: s.username, Password: s.password})
	switch {
	case fault.Is(err, &types.InvalidLogin{}):
		return fmt.Errorf("%s refused the login: check the user name and the password", s.url)
	case err != nil:
		return fmt.Errorf("log in to %s: %w", s.url, err)
	}
	c.logins.Add(1)
	return nil
}

func (c *Client) logout(ctx context.Context) error {
	_, err := methods.Logout(ctx, sender(c.send), &types.Logout{This: *c.Content.SessionManager})
	if fault.Is(err, &types.NotAuthenticated{}) {
		return nil
	}
	return err
}

// renew logs in again, unless another request has done so since the login numbered lapsed.
func (c *Client) renew(ctx context.Context, lapsed int64) error {
	c.renewing.Lock()
	defer c.renewing.Unlock()
	if c.logins.Load() != lapsed {
		return nil
	}
	return c.login(ctx)
}

// RoundTrip implements soap.RoundTripper.
func (c *Client) RoundTrip(ctx context.Context, request, response soap.HasFault) error {
	login := c.logins.Load()
	err := c.send(ctx, request, response)
	if !fault.Is(err, &types.NotAuthenticated{}) && !deniedForLapse(response) {
		return err
	}
	if err := c.renew(ctx, login); err != nil {
		return err
	}
	return c.send(ctx, request, response)
}

// deniedForLapse spots a read without a login, which succeeds and has the fault in place of each property.
func deniedForLapse(response soap.HasFault) bool {
	body, ok := response.(*methods.RetrievePropertiesExBody)
	if !ok || body.Res == nil || body.Res.Returnval == nil {
		return false
	}
	for _, object := range body.Res.Returnval.Objects {
		for _, missing := range object.MissingSet {
			if _, lapsed := missing.Fault.Fault.(*types.NotAuthenticated); lapsed {
				return true
			}
		}
	}
	return false
}

func (c *Client) send(ctx context.Context, request, response soap.HasFault) error {
	method, target := describeRequest(request)
	reflect.ValueOf(response).Elem().SetZero() // it may hold an earlier try's fault
	start := time.Now()
	err := c.post(ctx, request, response)
	c.log(backends.Request{Method: method, Target: target, Write: !harmless[method], Duration: time.Since(start), Failed: err != nil})
	return classify(method, err)
}

// describeRequest relies on the shape that all of govmomi's generated request bodies have.
func describeRequest(request soap.HasFault) (method, target string) {
	arguments := reflect.ValueOf(request).Elem().FieldByName("Req").Elem()
	return arguments.Type().Name(), arguments.FieldByName("This").FieldByName("Value").String()
}

// sender makes a soap.RoundTripper of a function.
type sender func(ctx context.Context, request, response soap.HasFault) error

func (s sender) RoundTrip(ctx context.Context, request, response soap.HasFault) error {
	return s(ctx, request, response)
}
