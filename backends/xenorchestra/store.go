package xenorchestra

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// source is what all the server's records share.
type source struct {
	ID  string          `json:"id"`
	raw json.RawMessage // the whole record, which the plain fields are read from
}

func (s *source) head() *source { return s }

func (s *source) keys() map[string]json.RawMessage { return decoded[map[string]json.RawMessage](s.raw) }

// sourced is a pointer to a record that embeds a source.
type sourced[T any] interface {
	*T
	head() *source
}

// parseAll decodes the records of one reply, by ID.
func parseAll[T any, P sourced[T]](method string, reply iter.Seq[json.RawMessage]) (map[string]*T, error) {
	records := map[string]*T{}
	for raw := range reply {
		var parsed *T
		if err := json.Unmarshal(raw, &parsed); err != nil {
			return nil, fmt.Errorf("%s: unexpected reply: %w", method, err)
		}
		if parsed != nil {
			P(parsed).head().raw = raw
			records[P(parsed).head().ID] = parsed
		}
	}
	return records, nil
}

// stored returns a collection that Xen Orchestra keeps itself, and lists only whole. It is nil until the view has fetched it.
func stored[T any, P sourced[T]](v *view, collection *map[string]*T, method string) map[string]*T {
	if *collection == nil {
		v.wantedLists[method] = func(ctx context.Context) error {
			var reply []json.RawMessage
			err := v.conn.api.Read(ctx, method, nil, &reply)
			if err == nil {
				*collection, err = parseAll[T, P](method, slices.Values(reply))
			}
			return err
		}
	}
	return *collection
}

// selected returns the items that have the IDs, or with nil all of them.
func selected[T any](items map[string]T, ids []string) []T {
	if ids == nil {
		return slices.Collect(maps.Values(items))
	}
	var found []T
	for _, id := range ids {
		if item, ok := items[id]; ok {
			found = append(found, item)
		}
	}
	return found
}
