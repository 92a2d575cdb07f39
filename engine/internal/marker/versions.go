package marker

import (
	"slices"
	"strings"
)

// The version of a secret that was written is one more entry among the hashes, which earlier releases pass over.
// It starts with a digit that no hash has, and says nothing of the secret itself.

const (
	versionPrefix = "1"
	versionSize   = 6
)

func versionEntry(path, version string) string {
	return versionPrefix + digest(path+"="+version, versionSize)
}

// HasVersion reports whether the secret at a path, such as password or attributes[TOKEN], was written at that version.
func (h Hashes) HasVersion(path, version string) bool {
	return slices.Contains(strings.Split(string(h), "."), versionEntry(path, version))
}

// WithVersions returns the hashes with just these versions, by path.
func (h Hashes) WithVersions(versions map[string]string) Hashes {
	entries := slices.DeleteFunc(strings.Split(string(h), "."), func(e string) bool { return e == "" || strings.HasPrefix(e, versionPrefix) })
	kept := len(entries)
	for path, version := range versions {
		entries = append(entries, versionEntry(path, version))
	}
	slices.Sort(entries[kept:])
	return Hashes(strings.Join(entries, "."))
}
