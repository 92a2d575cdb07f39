package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/vmware/govmomi/ovf"
	"github.com/vmware/govmomi/ovf/importer"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
)

// Package is an OVF or OVA of one VM.
type Package struct {
	Descriptor string
	// The names of its networks, of its deployment options, and of the properties that a user may set.
	Networks, Configurations, Properties []string

	archive importer.Archive
}

// OpenPackage reads the descriptor from a file or, without one, from an address. What does not end in .ovf is an OVA.
func (c *Client) OpenPackage(ctx context.Context, file, address string) (*Package, error) {
	location, name, opener := cmp.Or(file, address), file, importer.Opener{}
	if file == "" {
		parsed, err := url.Parse(address)
		if err != nil || !importer.IsRemotePath(address) {
			return nil, errors.New("ovf.url must start with https:// or http://")
		}
		// A client of its own, since vCenter's cookie and certificate are not for that server.
		downloader := soap.NewClient(parsed, false)
		downloader.Transport, downloader.UserAgent = download{ctx, http.DefaultTransport, c.sandboxed}, "invctl"
		name, opener.Client = parsed.Path, &vim25.Client{Client: downloader}
	}
	p, descriptor := &Package{archive: &importer.TapeArchive{Path: location, Opener: opener}}, "*.ovf"
	if strings.EqualFold(path.Ext(name), ".ovf") {
		p.archive, descriptor = &importer.FileArchive{Path: location, Opener: opener}, location
	}
	text, err := importer.ReadOvf(descriptor, p.archive)
	if err != nil {
		return nil, fmt.Errorf("read the OVF descriptor of %s: %w", name, err)
	}
	envelope, err := importer.ReadEnvelope(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if envelope.VirtualSystem == nil {
		return nil, fmt.Errorf("%s does not describe one VM: invctl deploys no vApp of several", name)
	}
	p.Descriptor = string(text)
	p.describe(envelope)
	return p, nil
}

func (p *Package) describe(envelope *ovf.Envelope) {
	if envelope.Network != nil {
		for _, network := range envelope.Network.Networks {
			p.Networks = append(p.Networks, network.Name)
		}
	}
	if envelope.DeploymentOption != nil {
		for _, configuration := range envelope.DeploymentOption.Configuration {
			p.Configurations = append(p.Configurations, configuration.ID)
		}
	}
	for _, product := range envelope.VirtualSystem.Product {
		for _, property := range product.Property {
			if property.UserConfigurable != nil && *property.UserConfigurable {
				p.Properties = append(p.Properties, product.Key(property))
			}
		}
	}
}

// download ends with its operation, which govmomi's own would not. In the sandbox it stays on loopback, redirects too.
type download struct {
	ctx       context.Context
	next      http.RoundTripper
	sandboxed bool
}

func (d download) RoundTrip(request *http.Request) (*http.Response, error) {
	if address, _ := netip.ParseAddr(request.URL.Hostname()); d.sandboxed && !address.IsLoopback() {
		return nil, errors.New("the sandbox downloads only from a loopback address: use ovf.file")
	}
	return d.next.RoundTrip(request.WithContext(d.ctx))
}
