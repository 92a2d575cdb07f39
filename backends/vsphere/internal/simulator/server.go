// Package simulator is a vCenter for tests and for the sandbox.
//
// It is govmomi's simulator, which is kinder than a real vCenter, with the calls that manage an inventory answered as
// the API reference describes them: a destroyed folder takes its VMs along, names are unique and escaped, a running VM
// obeys the hot-add rules, and so on. Every other call falls through to govmomi.
package simulator

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/session"
	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/tap"
)

// Options configure a Server. The zero value is a corrected vCenter with the default inventory.
type Options struct {
	// Stock serves govmomi's simulator uncorrected, with its own default inventory, one call at a time.
	Stock bool
	// APIVersion is that of the corrected vCenter, which refuses to read newer properties. The default is 8.0.3.0.
	APIVersion string
	// PageSize caps a page of retrieved objects, whatever the client asks for. The default is 100.
	PageSize int
	// Delay is added to every request.
	Delay time.Duration
	// TaskTime is how long a task runs before it takes effect. By default it is over when its call returns.
	TaskTime time.Duration
	// BootTime is how long a guest takes to come up. By default that is 20ms, cut short by any login and by any look
	// through Client or Inspect, so that a test or a later run never finds a guest half way.
	BootTime time.Duration
	// Username and Password are the only login. The defaults are administrator@vsphere.local and a random password.
	Username, Password string
	// Principals, if there are any, are the only users and groups that a permission may name.
	Principals []string
}

// Server is a running vCenter. Its Tap sees every call but those of Client and Tags.
type Server struct {
	tap.Tap

	URL                string // https://127.0.0.1:port/sdk
	Username, Password string
	CAFile             string // the server's self-signed certificate, in PEM
	Certificate        *x509.Certificate

	// Client and Tags are logged in, for arranging and checking things by hand. Their calls and sessions are not
	// counted, delayed, disturbed or expired.
	Client *govmomi.Client
	Tags   *tags.Manager

	options  Options
	dir      string
	model    *vcsim.Model
	tagging  *tagging
	vcenter  *vcenter // nil with Options.Stock
	ownLogin string   // the key of Client's session
	servers  []*http.Server

	// With Options.Stock, these stand in for the vcenter's.
	stockMutex sync.Mutex
	stockTasks stockTasks
}

// modelMutex serialises the creation of govmomi's models, which writes to that package's variables.
var modelMutex sync.Mutex

// Start serves a new vCenter over TLS on loopback, until Close.
func Start(ctx context.Context, options Options) (*Server, error) {
	options.PageSize, options.APIVersion = cmp.Or(options.PageSize, 100), cmp.Or(options.APIVersion, "8.0.3.0")
	s := &Server{
		options:  options,
		Username: cmp.Or(options.Username, "administrator@vsphere.local"),
		Password: cmp.Or(options.Password, rand.Text()),
	}
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("start the vCenter simulator: %w", err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	if s.dir, err = os.MkdirTemp("", "invctl-vsphere-"); err != nil {
		return err
	}
	s.CAFile = filepath.Join(s.dir, "ca.pem")
	certificate, err := newCertificate(s.CAFile)
	if err != nil {
		return err
	}
	s.Certificate = certificate.Leaf
	if err := s.createInventory(); err != nil {
		return err
	}
	public, err := s.listen(certificate, false)
	if err != nil {
		return err
	}
	s.URL = public.String()
	private, err := s.listen(certificate, true)
	if err != nil {
		return err
	}
	return s.logIn(ctx, private)
}

func (s *Server) createInventory() error {
	modelMutex.Lock()
	defer modelMutex.Unlock()
	s.model = vcsim.VPX()
	if !s.options.Stock {
		s.model.Datacenter = 0
	}
	if err := s.model.Create(); err != nil {
		return err
	}
	// Licensing a new host reads a variable that the next model's creation writes, and nothing here needs licences.
	const licensing = "LicenseAssignmentManager"
	registry := s.model.Map()
	registry.RemoveHandler(registry.Get(types.ManagedObjectReference{Type: licensing, Value: licensing}).(vcsim.RegisterObject))
	service := s.model.Service
	service.Listen = &url.URL{User: url.UserPassword(s.Username, s.Password)}
	service.RegisterSDK(s.model.Map())
	service.ServeMux.HandleFunc(vim25.Path+"/vimServiceVersions.xml", service.ServiceVersions)
	s.tagging = newTagging(service)
	if s.options.Stock {
		s.model.Map().Handler = capPages(s.options.PageSize)
		s.model.Map().AddHandler(&s.stockTasks)
		return nil
	}
	s.vcenter = newVCenter(service, s.tagging, s.options, s.dir)
	return s.vcenter.createDefaultInventory()
}

// listen opens a port. The private one, which Client and Tags use, bypasses the tap.
func (s *Server) listen(certificate tls.Certificate, private bool) (*url.URL, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: front{s, private}, ErrorLog: quietLog(), ReadHeaderTimeout: time.Minute}
	s.servers = append(s.servers, server)
	secure := tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	go func() { _ = server.Serve(secure) }() // it only ever ends with Close
	return &url.URL{Scheme: "https", Host: listener.Addr().String(), Path: vim25.Path}, nil
}

func (s *Server) logIn(ctx context.Context, endpoint *url.URL) error {
	transport := soap.NewClient(endpoint, false)
	if err := transport.SetRootCAs(s.CAFile); err != nil {
		return err
	}
	client, err := vim25.NewClient(ctx, transport)
	if err != nil {
		return err
	}
	user := url.UserPassword(s.Username, s.Password)
	s.Client = &govmomi.Client{Client: client, SessionManager: session.NewManager(client)}
	if err := s.Client.Login(ctx, user); err != nil {
		return err
	}
	s.ownLogin = transport.SessionCookie().Value
	s.Tags = tags.NewManager(rest.NewClient(client))
	return s.Tags.Login(ctx, user)
}

// Env returns the variables that lead a client to the server, with its certificate trusted.
func (s *Server) Env() map[string]string {
	return map[string]string{
		"GOVC_URL":          s.URL,
		"GOVC_USERNAME":     s.Username,
		"GOVC_PASSWORD":     s.Password,
		"GOVC_TLS_CA_CERTS": s.CAFile,
	}
}

// Close drops every connection and removes the server's files. It may be called more than once.
func (s *Server) Close() {
	for _, server := range s.servers {
		_ = server.Close() // nothing is left to do about a listener that will not close
	}
	if s.model != nil && s.model.Service != nil {
		s.model.Remove()
	}
	_ = os.RemoveAll(s.dir) // a temporary directory
}
