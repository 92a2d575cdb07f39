package lease

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/retry"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Store is where one inventory's lease on one site is kept. Its records are objects with names such as
//
//	invctl-lock-5d41402abc-7                  the number that the holder took last
//	invctl-lock-5d41402abc-by-ops-ci-3-x7k2   who that is
//
// Every release must read and write these names alike.
type Store struct {
	conn   backends.Conn
	schema *spec.Schema
	prefix string
}

// NewStore returns the store of an inventory.
func NewStore(conn backends.Conn, schema *spec.Schema, inventory string) (Store, error) {
	if schema.Lease.Kind == "" {
		return Store{}, fmt.Errorf("%s cannot hold a lock: remove lock: platform from the Inventory", schema.Name)
	}
	// Two projects may share the records, as they do a user's key pairs. But two addresses of one server must find the same.
	if endpoint := conn.Endpoint(); !endpoint.ByAddress {
		inventory += "\n" + endpoint.ID
	}
	sum := sha256.Sum256([]byte(inventory))
	return Store{conn, schema, fmt.Sprintf("%s%x-", spec.LeasePrefix, sum[:5])}, nil
}

// record is one object of a lease. Its name is without the store's prefix.
type record struct{ name, id string }

type records []record

const holderPrefix = "by-"

var notInAName = regexp.MustCompile(`[^A-Za-z0-9]+`)

func holderRecord(holder, nonce string) string {
	return fmt.Sprintf("%s%.44s-%s", holderPrefix, strings.Trim(notInAName.ReplaceAllString(holder, "-"), "-"), nonce)
}

func (all records) has(name string) bool {
	return slices.ContainsFunc(all, func(r record) bool { return r.name == name })
}

func (all records) nextNumber() int {
	highest := 0
	for _, r := range all {
		number, _ := strconv.Atoi(r.name)
		highest = max(highest, number)
	}
	return highest + 1
}

func (all records) holder() string {
	for _, r := range all {
		if name, ok := strings.CutPrefix(r.name, holderPrefix); ok {
			return name[:max(0, strings.LastIndex(name, "-"))]
		}
	}
	return ""
}

func (s Store) list(ctx context.Context) (records, error) {
	objects, err := retry.Read(ctx, s.conn, []backends.Selection{{Kind: s.schema.Lease.Kind, Fields: []string{spec.NameField}}})
	var found records
	for _, object := range objects {
		if name, ok := strings.CutPrefix(object.Values.Text(spec.NameField), s.prefix); ok && object.Kind == s.schema.Lease.Kind {
			found = append(found, record{name, object.ID})
		}
	}
	slices.SortFunc(found, func(a, b record) int { return strings.Compare(a.name+a.id, b.name+b.id) })
	return found, err
}

func (s Store) create(ctx context.Context, name string) (record, error) {
	kind := s.schema.Kind(s.schema.Lease.Kind)
	fields := spec.Values{spec.NameField: s.prefix + name}
	maps.Copy(fields, s.schema.Lease.Values)
	id, err := s.conn.Do(ctx, backends.Call{Action: backends.Create, Live: backends.Object{Kind: kind.Name}, Values: values.WithDefaults(kind.Fields, fields)})
	return record{name, id}, err
}

// remove deletes those of the records that are still there.
func (s Store) remove(ctx context.Context, all ...record) (err error) {
	for _, r := range all {
		_, failure := retry.Safely(ctx, func() (string, error) { // each try reads first, so it may be repeated
			objects, err := s.conn.Read(ctx, []backends.Selection{{Kind: s.schema.Lease.Kind, IDs: []string{r.id}, NoContents: true}})
			i := slices.IndexFunc(objects, func(o backends.Object) bool { return o.ID == r.id && o.Values[spec.NameField] == s.prefix+r.name })
			if err != nil || i < 0 {
				return "", err
			}
			return s.conn.Do(ctx, backends.Call{Action: backends.Delete, Live: objects[i]})
		})
		err = errors.Join(err, failure)
	}
	return err
}

// Holder reports whether there is a lease, and who holds it if that is known.
func (s Store) Holder(ctx context.Context) (holder string, held bool, err error) {
	all, err := s.list(ctx)
	return all.holder(), len(all) > 0, err
}

// Break ends the lease, whoever holds it. A holder that is alive notices at its next renewal.
func (s Store) Break(ctx context.Context) error {
	all, err := s.list(ctx)
	if err != nil {
		return err
	}
	slices.Reverse(all) // the holder's own record first, which ends its renewals
	return s.remove(ctx, all...)
}
