package api

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
	"github.com/invctl/invctl/spec"
)

// SiteFields are the options that Configure reads.
var SiteFields = []spec.Field{
	{Name: "url", Doc: "Address of Xen Orchestra, such as https://xo.example.com. Without it XOA_URL applies, with the credentials in the environment."},
	{Name: "token", Type: spec.Password, Doc: "The authentication token of the account to use."},
	{Name: "username", Doc: "The account to sign in as, if there is no token."},
	{Name: "password", Type: spec.Password, Doc: "That account's password."},
	transport.CAFileField,
	transport.InsecureField,
}

// Config says where to connect, and as whom.
type Config struct {
	url         *url.URL // http or https, without the API's own path
	credentials Params   // of session.signIn
	caFile      string
	insecure    bool
}

// Configure reads a site's options and, unless they have a url, the environment.
func Configure(site backends.Site) (Config, error) {
	options, getenv := site.Options, site.Getenv
	if options.Text("url") != "" {
		getenv = func(string) string { return "" } // the environment describes another endpoint
	}
	address, err := parseURL(cmp.Or(options.Text("url"), getenv("XOA_URL")))
	if err != nil {
		return Config{}, err
	}
	c := Config{url: address, caFile: options.Text("caFile"), insecure: options.Bool("insecure")}
	if text := getenv("XOA_INSECURE"); text != "" && !options.Has("insecure") {
		if c.insecure, err = strconv.ParseBool(text); err != nil {
			return Config{}, fmt.Errorf("XOA_INSECURE is %q: set it to true or false", text)
		}
	}
	c.credentials, err = credentials(options, getenv)
	return c, err
}

func credentials(options spec.Values, getenv func(string) string) (Params, error) {
	token := options.Text("token")
	if options.Text("username") == "" && options.Text("password") == "" {
		token = cmp.Or(token, getenv("XOA_TOKEN"))
	}
	username := cmp.Or(options.Text("username"), getenv("XOA_USER"))
	password := cmp.Or(options.Text("password"), getenv("XOA_PASSWORD"))
	switch {
	case token != "":
		return Params{"token": strings.TrimSpace(token)}, nil
	case username != "" && password != "":
		return Params{"email": username, "password": password}, nil
	case options.Text("url") != "":
		return nil, errors.New("a site with a url takes no credentials from the environment: give it a token, such as {env: XOA_TOKEN}, or a username and a password")
	default:
		return nil, errors.New("no credentials for Xen Orchestra: set XOA_TOKEN, or XOA_USER and XOA_PASSWORD")
	}
}

// pageSuffix matches the server's own pages and APIs. /v5 is not among them, as the server passes /v5/api/ on to /api/.
var pageSuffix = regexp.MustCompile(`/(api|v6|signin|signin-otp|rest/v0)$`)

// parseURL accepts what a browser shows and what the Terraform provider takes. Its errors never repeat the text,
// which may hold a password.
func parseURL(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, errors.New("no address for Xen Orchestra: set XOA_URL, or give the site a url")
	}
	parsed, user, err := transport.ParseURL(text, "https", "ws", "wss")
	if err != nil {
		return nil, fmt.Errorf("the address of Xen Orchestra is not a URL (%w): write it as https://xo.example.com", err)
	}
	if user != nil {
		return nil, errors.New("the address of Xen Orchestra holds credentials: give them as a token, or as a username and a password")
	}
	scheme := strings.Replace(parsed.Scheme, "ws", "http", 1)
	path := pageSuffix.ReplaceAllString(strings.TrimRight(parsed.Path, "/"), "")
	return &url.URL{Scheme: scheme, Host: strings.ToLower(parsed.Host), Path: path}, nil
}

// Address is the server's URL, for people.
func (c Config) Address() string { return c.url.String() }

// Identity is the same for every spelling of one address.
func (c Config) Identity() string {
	host := c.url.Hostname()
	if port := c.url.Port(); port != "" && port != "80" && port != "443" {
		host = net.JoinHostPort(host, port)
	}
	return host + c.url.Path
}
