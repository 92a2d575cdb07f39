package conformance

import (
	"context"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// createWatcher looks at each new object before the engine marks it, which is where a crash would leave it.
// It must have its marker already, unless the platform keeps its name unique: else the next run could make a second.
type createWatcher struct {
	backends.Backend
	t *testing.T
}

func (w createWatcher) Connect(ctx context.Context, site backends.Site) (backends.Conn, error) {
	conn, err := w.Backend.Connect(ctx, site)
	return watchedConn{conn, w.Schema(), w.t}, err
}

type watchedConn struct {
	backends.Conn
	schema *spec.Schema
	t      *testing.T
}

func (c watchedConn) Do(ctx context.Context, call backends.Call) (string, error) {
	id, err := c.Conn.Do(ctx, call)
	if kind := c.schema.Kind(call.Live.Kind); err == nil && call.Action == backends.Create && call.Marker != "" && !kind.Unique {
		made, err := c.Read(ctx, []backends.Selection{{Kind: kind.Name, IDs: []string{id}, NoContents: true}})
		if err != nil || len(made) != 1 || made[0].Marker != call.Marker {
			c.t.Errorf("%s %s does not carry the marker that its create was given (%d found, error %v)", kind.Name, id, len(made), err)
		}
	}
	return id, err
}

func (c watchedConn) Guests(ctx context.Context, kind string, ids []string) (map[string]backends.GuestStatus, error) {
	return c.Conn.(backends.GuestReader).Guests(ctx, kind, ids)
}

func (c watchedConn) HasSource(kind string, declared spec.Values) bool {
	reader, ok := c.Conn.(backends.SourceReader)
	return ok && reader.HasSource(kind, declared)
}

func (c watchedConn) ReadSource(ctx context.Context, kind string, createOnly spec.Values) (spec.Values, error) {
	return c.Conn.(backends.SourceReader).ReadSource(ctx, kind, createOnly)
}
