package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vmware/govmomi/ovf"
	"github.com/vmware/govmomi/ovf/importer"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
)

// Package is an OVF or OVA of one VM.
type Package struct {
	Descriptor string
	// The names of its networks and of its deployment options.
	Networks, Configurations []string
	// Properties has the type of each that a user may set, by its key.
	Properties map[string]string

	envelope *ovf.Envelope
	archive  archive
}

// OpenPackage reads the descriptor from a file or, without one, from an address. What does not end in .ovf is an OVA.
func (c *Client) OpenPackage(ctx context.Context, file, address string) (*Package, error) {
	location, name, extension, opener := cmp.Or(file, address), file, path.Ext(file), importer.Opener{}
	if file == "" {
		parsed, err := url.Parse(address)
		if err != nil || !importer.IsRemotePath(address) {
			return nil, errors.New("ovf.url must start with https:// or http://")
		}
		// A client of its own, since vCenter's cookie and certificate are not for that server.
		downloader := soap.NewClient(parsed, false)
		downloader.Transport, downloader.UserAgent = download{ctx, http.DefaultTransport, c.sandboxed}, "invctl"
		name, extension, opener.Client = "ovf.url", path.Ext(parsed.Path), &vim25.Client{Client: downloader}
	}
	p, descriptor := &Package{archive: archive{&importer.TapeArchive{Path: location, Opener: opener}}}, "*.ovf"
	if strings.EqualFold(extension, ".ovf") {
		p.archive.Archive, descriptor = &importer.FileArchive{Path: location, Opener: opener}, location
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
	p.Descriptor, p.envelope, p.Properties = string(text), envelope, map[string]string{}
	p.describe(envelope)
	return p, nil
}

// InspectPackage is OpenPackage within the time of one request. It also looks for the package's files, but downloads no OVA for that.
func (c *Client) InspectPackage(ctx context.Context, file, address string) (*Package, error) {
	ctx, cancel := context.WithTimeout(ctx, c.requestTimeout)
	defer cancel()
	p, err := c.OpenPackage(ctx, file, address)
	if err != nil {
		return nil, err
	}
	_, isOVA := p.archive.Archive.(*importer.TapeArchive)
	for _, reference := range p.envelope.References {
		if !p.isDisk(reference) || isOVA && file == "" {
			continue
		}
		if err := checkInside(reference.Href); err != nil {
			return nil, err
		}
		contents, _, err := p.archive.Open(reference.Href)
		if err != nil {
			return nil, fmt.Errorf("the OVF names the file %q, which cannot be read: %w", reference.Href, err)
		}
		_ = contents.Close() // nothing was read
	}
	return p, nil
}

// isDisk tells a file that a deployment needs from one such as an icon.
func (p *Package) isDisk(file ovf.File) bool {
	return p.envelope.Disk != nil && slices.ContainsFunc(p.envelope.Disk.Disks, func(disk ovf.VirtualDiskDesc) bool { return disk.FileRef != nil && *disk.FileRef == file.ID })
}

func checkInside(file string) error {
	if !filepath.IsLocal(file) {
		return fmt.Errorf("the OVF names the file %q, which is outside its folder", file)
	}
	return nil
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
				p.Properties[product.Key(property)] = property.Type
			}
		}
	}
}

// archive keeps addresses out of its errors, since one may hold a password or a token.
type archive struct{ importer.Archive }

func (a archive) Open(name string) (io.ReadCloser, int64, error) {
	contents, size, err := a.Archive.Open(name)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	return contents, size, err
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
	response, err := d.next.RoundTrip(request.WithContext(d.ctx))
	if err != nil {
		return nil, err
	}
	switch response.StatusCode {
	case http.StatusOK:
		return response, nil
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if response.Header.Get("Location") != "" {
			return response, nil
		}
	}
	_ = response.Body.Close() // the status says enough, and govmomi would quote the address with it
	return nil, fmt.Errorf("the server answered %s", response.Status)
}
