package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	gopherstack "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
)

const trustHint = "name its authority with OS_CACERT, cacert in clouds.yaml or the site's caFile"

// lastOnConnection is for requests that Keystone answers with 204. Behind some servers an empty chunk follows that,
// which net/http would log as an unsolicited response.
var lastOnConnection = map[string]string{"Connection": "close"}

// tokenResult is what a new token and one that was handed in have in common.
type tokenResult interface {
	ExtractUser() (*tokens.User, error)
	ExtractProject() (*tokens.Project, error)
	ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
}

func logIn(ctx context.Context, config settings, site backends.Site) (*Client, error) {
	auth, err := config.authOptions()
	if err != nil {
		return nil, err
	}
	c, err := newClient(config, site)
	if err != nil {
		return nil, err
	}
	address := c.provider.IdentityBase + "v3"
	if err := gopherstack.AuthenticateV3(ctx, c.provider, &auth, gophercloud.EndpointOpts{}); err != nil {
		c.transport.CloseIdleConnections()
		return nil, explainLogin(err, address)
	}
	c.keepToken.Store(auth.TokenID != "")
	if err := c.readToken(config, address); err != nil {
		return nil, errors.Join(err, c.Close(ctx))
	}
	return c, nil
}

func newClient(config settings, site backends.Site) (*Client, error) {
	address, user, err := transport.ParseURL(config["auth_url"], "")
	if err != nil || user != nil {
		return nil, errors.New("the address of Keystone must look like https://cloud.example.com:5000/v3, with no user or password in it")
	}
	base, err := transport.New(config["cacert"], config.is("insecure", true) || config.is("verify", false))
	if err != nil {
		return nil, err
	}
	if cert := config["cert"]; cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(config["key"], cert))
		if err != nil {
			return nil, fmt.Errorf("read the client certificate: %w", err)
		}
		base.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	provider, err := gopherstack.NewClient(address.String())
	if err != nil {
		return nil, err
	}
	provider.UserAgent.Prepend("invctl")
	provider.HTTPClient = http.Client{
		Transport: loggedTransport{next: transport.WithDeadline(base, transport.Timeout(site)), log: site.Log},
		// A redirect would carry the password elsewhere, or turn a write into a read that looks like success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Client{provider: provider, transport: base, services: map[*Service]*gophercloud.ServiceClient{}}, nil
}

func explainLogin(err error, address string) error {
	refusal, answered := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	switch {
	case !answered:
		return transport.ExplainConnect(err, address, trustHint)
	case refusal.Actual == http.StatusUnauthorized:
		return fmt.Errorf("%s refused the login: check the credentials, their domain, and that the user has a role in the project", address)
	default:
		return transport.ClassifyStatus(
			fmt.Errorf("%s answered the login with HTTP %d: check that it is the address of Keystone's API, version 3", address, refusal.Actual),
			refusal.Actual, refusal.ResponseHeader)
	}
}

// readToken learns the project, and the services' addresses from the catalog.
func (c *Client) readToken(config settings, address string) error {
	token, ok := c.provider.GetAuthResult().(tokenResult)
	if !ok {
		return fmt.Errorf("%s gave no version 3 token", address)
	}
	project, err := token.ExtractProject()
	if err != nil || project == nil || project.ID == "" {
		return errors.New("the OpenStack login names no project: set OS_PROJECT_NAME, auth.project_name in clouds.yaml, or the site's project")
	}
	// An application credential is bound to its project, whatever the login asks for.
	id, name := config["project_id"], config["project_name"]
	if (id != "" && id != project.ID) || (id == "" && name != "" && !strings.EqualFold(name, project.Name)) {
		return fmt.Errorf("the credentials are for the project %q, not for %q", project.Name, cmp.Or(id, name))
	}
	if c.catalog, err = token.ExtractServiceCatalog(); err != nil {
		return fmt.Errorf("read the catalog of %s: %w", address, err)
	}
	if c.region, err = chooseRegion(c.catalog, config.access(), config["region_name"]); err != nil {
		return err
	}
	if user, err := token.ExtractUser(); err == nil && user != nil {
		c.User = user.ID
	}
	c.Project = project.ID
	c.endpoint = backends.Endpoint{
		Address: fmt.Sprintf("%s (project %s, region %s)", address, project.Name, c.region),
		ID:      project.ID + "@" + c.region,
	}
	c.services[Keystone] = &gophercloud.ServiceClient{ProviderClient: c.provider, Endpoint: address + "/", MoreHeaders: lastOnConnection}
	for _, s := range allServices {
		root, err := c.findService(s, config)
		if err != nil {
			return err
		}
		if root != "" {
			c.services[s] = &gophercloud.ServiceClient{ProviderClient: c.provider, Endpoint: root, Type: s.types[0], Microversion: s.Microversion}
		}
	}
	return nil
}

// Close revokes the token. A cloud that does not allow this lets it expire.
func (c *Client) Close(ctx context.Context) error {
	defer c.transport.CloseIdleConnections()
	if c.keepToken.Load() {
		return nil
	}
	token := c.provider.Token()
	once := &gophercloud.ProviderClient{HTTPClient: c.provider.HTTPClient, TokenID: token} // it must not log in again
	identity := &gophercloud.ServiceClient{ProviderClient: once, Endpoint: c.provider.IdentityBase + "v3/", MoreHeaders: lastOnConnection}
	err := tokens.Revoke(ctx, identity, token).Err
	if _, answered := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); err == nil || answered {
		return nil
	}
	return fmt.Errorf("log out of Keystone: %w", err)
}

// loggedTransport reports every request, Gophercloud's own logins among them.
type loggedTransport struct {
	next http.RoundTripper
	log  func(backends.Request)
}

func (t loggedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	start := time.Now()
	response, err := t.next.RoundTrip(request)
	t.log(backends.Request{
		Method:   request.Method,
		Target:   request.URL.EscapedPath(),
		Write:    request.Method != http.MethodGet && !strings.HasSuffix(request.URL.Path, "/v3/auth/tokens"),
		Duration: time.Since(start),
		Failed:   err != nil || response.StatusCode >= http.StatusMultipleChoices,
	})
	return response, err
}
