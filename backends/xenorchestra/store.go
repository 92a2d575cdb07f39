package xenorchestra

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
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

// readAll calls a method that lists records, in an array or by ID, and returns them by ID.
func readAll[T any, P sourced[T]](ctx context.Context, c *conn, method string, args api.Params) (map[string]*T, error) {
	var reply json.RawMessage
	if err := c.api.Read(ctx, method, args, &reply); err != nil {
		return nil, err
	}
	records, err := parseAll[T, P](reply)
	if err != nil {
		return nil, fmt.Errorf("%s: unexpected reply: %w", method, err)
	}
	return records, nil
}

// parseAll goes through a reply once, and notes where each record is. An inventory can have a hundred megabytes.
func parseAll[T any, P sourced[T]](reply json.RawMessage) (map[string]*T, error) {
	decoder := json.NewDecoder(bytes.NewReader(reply))
	opening, err := decoder.Token()
	if _, isCollection := opening.(json.Delim); !isCollection {
		return nil, cmp.Or(err, errors.New("it is not a list"))
	}
	records := map[string]*T{}
	for decoder.More() {
		if opening == json.Delim('{') {
			if _, err := decoder.Token(); err != nil { // the ID, which the record has too
				return nil, err
			}
		}
		var parsed P
		start := decoder.InputOffset()
		if err := decoder.Decode(&parsed); err != nil {
			return nil, err
		}
		if parsed != nil {
			parsed.head().raw = bytes.TrimLeft(reply[start:decoder.InputOffset()], ":, \t\r\n")
			records[parsed.head().ID] = parsed
		}
	}
	return records, nil
}

// stored returns a collection that Xen Orchestra keeps itself, and lists only whole. It is nil until the view has fetched it.
func stored[T any, P sourced[T]](v *view, collection *map[string]*T, method string) map[string]*T {
	if *collection == nil {
		v.misses++
		v.wantedLists[method] = func(ctx context.Context) (err error) {
			*collection, err = readAll[T, P](ctx, v.conn, method, nil)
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
