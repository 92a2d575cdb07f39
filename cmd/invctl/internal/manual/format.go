package manual

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// FindKey returns what the file format says of a path such as Use.params or forEach, in any case, or nil.
func FindKey(path []string) *spec.Key {
	keys := slices.Concat(spec.OwnKinds(), spec.DocumentKeys(), spec.SecretKeys())
	var found *spec.Key
	for _, name := range path {
		i := slices.IndexFunc(keys, func(key spec.Key) bool { return strings.EqualFold(key.Name, name) })
		if inSpec := slices.IndexFunc(keys, func(key spec.Key) bool { return key.Name == "spec" }); i < 0 && found != nil && inSpec >= 0 {
			keys = keys[inSpec].Keys // as for a platform's kinds, spec may be left out
			i = slices.IndexFunc(keys, func(key spec.Key) bool { return strings.EqualFold(key.Name, name) })
		}
		if i < 0 {
			return nil
		}
		found, keys = &keys[i], keys[i].Keys
	}
	return found
}

// KeyPaths lists all the paths that FindKey knows.
func KeyPaths() (paths []string) {
	var add func(prefix string, keys []spec.Key)
	add = func(prefix string, keys []spec.Key) {
		for _, key := range keys {
			paths = append(paths, prefix+key.Name)
			add(prefix+key.Name+".", key.Keys)
		}
	}
	add("", slices.Concat(spec.OwnKinds(), spec.DocumentKeys(), spec.SecretKeys()))
	return paths
}

// ExplainKey describes a part of the file format.
func ExplainKey(w io.Writer, key *spec.Key) error {
	out := bufio.NewWriter(w)
	if slices.ContainsFunc(spec.OwnKinds(), func(kind spec.Key) bool { return kind.Name == key.Name }) {
		labelled(out, "KIND", key.Name)
		labelled(out, "VERSION", "invctl/v1")
	} else {
		labelled(out, "FIELD", key.Name)
	}
	fmt.Fprintln(out, "\nDESCRIPTION:")
	wrap(out, "  ", key.Doc)
	if len(key.Keys) > 0 {
		fmt.Fprintln(out, "\nFIELDS:")
	}
	listKeys(out, "", key.Keys)
	return out.Flush()
}

func listKeys(out io.Writer, prefix string, keys []spec.Key) {
	for _, key := range keys {
		if len(key.Keys) > 0 {
			listKeys(out, prefix+key.Name+".", key.Keys)
			continue
		}
		fmt.Fprintf(out, "  %s%s\n", prefix, key.Name)
		wrap(out, "      ", key.Doc)
	}
}
