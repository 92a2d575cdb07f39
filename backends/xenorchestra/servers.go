package xenorchestra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var ignoreServersField = spec.Field{
	Name: "ignoreServers", Type: spec.List, Of: spec.Text,
	Doc: "Servers, by label, address or ID, that may be disconnected. While one is, its pool's objects count as absent.",
}

func ignoredServers(site backends.Site) []string {
	names := site.Options.Texts(ignoreServersField.Name)
	if site.Options.Text("url") != "" {
		return names // the environment describes another endpoint
	}
	for name := range strings.SplitSeq(site.Getenv("INVCTL_XOA_IGNORE_SERVERS"), ",") {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// server is Xen Orchestra's connection to one pool.
type server struct {
	ID       string `json:"id"`
	Label    string `json:"label"`
	Host     string `json:"host"`
	Status   string `json:"status"`
	ReadOnly bool   `json:"readOnly"`
	PoolID   string `json:"poolId"`
}

// errIncomplete starts the error for a pool whose objects are missing.
var errIncomplete = errors.New("the inventory is incomplete")

// mayPass has a missing pool asked for again. It is for a pool that the plan has seen: Xen Orchestra reconnects by itself.
func mayPass(err error) error {
	if errors.Is(err, errIncomplete) {
		return &backends.TemporaryError{Err: err}
	}
	return err
}

func (s server) name() string { return cmp.Or(s.Label, s.Host, s.ID) }

// fetchServers refuses to go on without a pool: its objects leave the cache with no error, as if they were deleted.
func (v *view) fetchServers(ctx context.Context) error {
	if v.conn.isSelfService() {
		return v.inferServers(ctx)
	}
	var all []server
	if err := v.conn.api.Read(ctx, "server.getAll", nil, &all); err != nil {
		return err
	}
	v.servers = make([]server, 0, len(all))
	for _, s := range all {
		ignored := slices.ContainsFunc(v.conn.ignoreServers, func(name string) bool {
			return name != "" && (name == s.Label || name == s.Host || name == s.ID)
		})
		if s.Status == "connected" {
			v.servers = append(v.servers, s)
		} else if !ignored {
			return fmt.Errorf("%w: the pool of server %q is %s; connect it in Xen Orchestra or, "+
				"if nothing that you manage is there, list it in the site's ignoreServers or in INVCTL_XOA_IGNORE_SERVERS", errIncomplete, s.name(), s.Status)
		}
	}
	return nil
}

// takePools keeps the pools of a reply, which must have every connected server's.
func (v *view) takePools(reply map[string]*record) error {
	v.pools = slices.DeleteFunc(slices.Collect(maps.Values(reply)), func(r *record) bool { return r.Type != typePool })
	for _, s := range v.servers {
		if reply[s.PoolID] == nil {
			return fmt.Errorf("%w: Xen Orchestra has lost the objects of the pool of server %q; try again when it shows them", errIncomplete, s.name())
		}
	}
	return nil
}

// isReadOnly reports whether Xen Orchestra is set not to write to a pool. Where it writes to none, it is there to look
// with, and an export should have everything.
func (v *view) isReadOnly(poolID string) bool {
	return slices.ContainsFunc(v.servers, func(s server) bool { return s.PoolID == poolID && s.ReadOnly }) &&
		slices.ContainsFunc(v.servers, func(s server) bool { return !s.ReadOnly })
}
