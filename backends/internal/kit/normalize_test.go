package kit

import (
	"testing"

	"github.com/invctl/invctl/spec"
)

// The spellings are those of the first release. Markers on users' objects hold their hashes.
func TestNormalizers(t *testing.T) {
	for name, test := range map[string]struct {
		normalize Normalizer
		spellings map[any]any
		refused   []any
	}{
		"MAC": {Text(MAC),
			map[any]any{"": "", "02:AB:00:00:00:01": "02:ab:00:00:00:01", "02-ab-00-00-00-01": "02:ab:00:00:00:01", "02ab.0000.0001": "02:ab:00:00:00:01"},
			[]any{"02:ab", "02:00:00:00:00:00:00:01", " 02:ab:00:00:00:01"}},
		"IP": {Text(IP),
			map[any]any{"": "", "10.0.0.1": "10.0.0.1", "2001:DB8:0:0::01": "2001:db8::1", "::FFFF:a00:1": "::ffff:10.0.0.1"},
			[]any{"10.0.0", "010.0.0.1", "10.0.0.1/32", "fe80::1%eth0"}},
		"IPv4": {Text(IPv4), map[any]any{"10.0.0.1": "10.0.0.1"}, []any{"::1", "::ffff:10.0.0.1"}},
		"IPv6": {Text(IPv6), map[any]any{"0::1": "::1"}, []any{"10.0.0.1"}},
		"Network": {Text(Network),
			map[any]any{"10.0.0.7/24": "10.0.0.0/24", "10.0.0.7": "10.0.0.7/32", "2001:DB8::1/64": "2001:db8::/64", "::1": "::1/128"},
			[]any{"10.0.0.0/33", "any"}},
		"InterfaceAddress": {Text(InterfaceAddress), map[any]any{"10.0.0.7/24": "10.0.0.7/24", "2001:DB8::1/64": "2001:db8::1/64"}, []any{"10.0.0.7"}},
		"Between":          {Between(1, 5), map[any]any{int64(1): int64(1), int64(5): int64(5), "other type": "other type"}, []any{int64(0), int64(6)}},
		"MultipleOf":       {MultipleOf(spec.MiB), map[any]any{spec.Bytes(0): spec.Bytes(0), 3 * spec.MiB: 3 * spec.MiB}, []any{spec.MiB + 1}},
		"Typed":            {Typed(IP), map[any]any{"0::1": "::1"}, []any{""}},
	} {
		for written, want := range test.spellings {
			for _, value := range []any{written, want} {
				if got, err := test.normalize(value); got != want || err != nil {
					t.Errorf("%s: %v became %v, %v; want %v", name, value, got, err, want)
				}
			}
		}
		for _, value := range test.refused {
			if got, err := test.normalize(value); err == nil {
				t.Errorf("%s: %v was accepted as %v", name, value, got)
			}
		}
	}
}
