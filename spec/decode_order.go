package spec

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// Spelling returns how a document writes the form.
func (f WaitForm) Spelling() string {
	switch f {
	case WaitAddress:
		return "address, {address: NETWORK}"
	case WaitPort:
		return "{port: NUMBER}"
	}
	return string(f)
}

func (d *decoder) waitFor(doc *Document, n *tree.Node) {
	if n == nil || n.Kind == tree.Null || n.Kind == tree.Invalid {
		return
	}
	guest := doc.Kind.Guest
	if guest == nil {
		d.fail(n, "a %s has no guest to wait for: put waitFor on the VM, and name the VM under after here", doc.Kind.Name)
		return
	}
	accepted := strings.Join(namesOf(guest.Waits, WaitForm.Spelling), ", ")
	switch word := WaitForm(strings.ToLower(n.Text)); {
	case word == WaitGuest || word == WaitAddress:
		doc.WaitFor = WaitFor{Guest: word == WaitGuest, Address: word == WaitAddress}
	case n.Kind == tree.Map && len(n.Items) > 0:
		doc.WaitFor = d.waitForEndpoint(n)
	default:
		d.fail(n, "cannot be %s; write one of %s", d.describe(n), accepted)
	}
	for _, form := range doc.WaitFor.Forms() {
		if !slices.Contains(guest.Waits, form) {
			d.fail(n, "on %s, %s does not show that a guest has come up; write one of %s", doc.Backend, form, accepted)
		}
	}
}

func (d *decoder) waitForEndpoint(n *tree.Node) (w WaitFor) {
	d.allowKeys(n, string(WaitAddress), string(WaitPort))
	if network := n.Get(string(WaitAddress)); network != nil {
		d.inField(string(WaitAddress), func() {
			if !d.expect(network, tree.Scalar, "a network") {
				return
			}
			prefix, err := netip.ParsePrefix(network.Text)
			if single, isOne := netip.ParseAddr(network.Text); isOne == nil {
				prefix, err = single.Prefix(single.BitLen())
			}
			if err != nil {
				d.fail(network, "expected a network such as 192.0.2.0/24, not %s", d.describe(network))
			}
			w.Address, w.Network = true, prefix.Masked()
		})
	}
	if port := n.Get(string(WaitPort)); port != nil {
		d.inField(string(WaitPort), func() {
			if number, ok := d.value(port, &Field{Type: Int}).(int64); ok && (number < 1 || number > math.MaxUint16) {
				d.fail(port, "%d is not a port; write a number from 1 to 65535", number)
			} else {
				w.Port = uint16(number)
			}
		})
	}
	return w
}

// after takes a list of patterns, or one. The engine reads them, since they are written as its --target is.
func (d *decoder) after(doc *Document, n *tree.Node) {
	if n == nil || n.Kind == tree.Null {
		return
	}
	items := []*tree.Node{n}
	if n.Kind == tree.List {
		items = n.Items
	}
	for _, item := range items {
		if d.expect(item, tree.Scalar, "Kind/name, or a list of them") {
			doc.After = append(doc.After, item.Text)
		}
	}
}
