// Package outdir writes documents as a tree of files, one for each: SITE/Kind/name.yaml.
package outdir

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/invctl/invctl/spec"
)

const (
	longestName = 100
	// mostListed is how many of the files that are in the way get a line.
	mostListed = 10
)

type file struct {
	path string
	text []byte
}

// Write writes all of the files or none, and never over one that exists. It returns how many there are.
func Write(dir string, files *spec.Files) (int, error) {
	planned, err := layOut(dir, files)
	if err == nil {
		err = checkFree(planned)
	}
	if err != nil {
		return 0, err
	}
	for i, f := range planned {
		if err := create(f); err != nil {
			for _, written := range planned[:i] { // a part of an export would pass for the whole
				err = errors.Join(err, os.Remove(written.path))
			}
			return 0, err
		}
	}
	return len(planned), nil
}

func layOut(dir string, files *spec.Files) ([]file, error) {
	var planned []file
	add := func(part *spec.Files, path ...string) error {
		var text bytes.Buffer
		err := spec.Encode(&text, part)
		planned = append(planned, file{filepath.Join(append([]string{dir}, path...)...) + ".yaml", text.Bytes()})
		return err
	}
	if files.Inventory != "" {
		if err := add(&spec.Files{Inventory: files.Inventory, Sites: files.Sites}, "inventory"); err != nil {
			return nil, err
		}
	}
	taken := map[string]bool{}
	for _, doc := range files.Documents {
		folder := filepath.Join(portable(doc.Site), doc.Kind.Name)
		path := filepath.Join(folder, portable(doc.Name))
		if taken[strings.ToLower(path)] { // many file systems ignore case
			path = filepath.Join(folder, hashed(portable(doc.Name), doc.Site+"/"+doc.Name))
		}
		taken[strings.ToLower(path)] = true
		if err := add(&spec.Files{Sites: files.Sites, Documents: []*spec.Document{doc}}, path); err != nil {
			return nil, err
		}
	}
	return planned, nil
}

var (
	unportable = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
	device     = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
)

// portable makes a name that is one plain, visible file on every system. A changed name gets a hash, to stay distinct.
func portable(name string) string {
	clean := strings.Trim(unportable.ReplaceAllString(name, "-"), ".-")
	if device.MatchString(clean) {
		clean = "_" + clean
	}
	if clean == name && name != "" && len(name) <= longestName {
		return name
	}
	return hashed(clean[:min(len(clean), longestName)], name)
}

func hashed(clean, original string) string {
	sum := sha256.Sum256([]byte(original))
	return strings.TrimPrefix(fmt.Sprintf("%s-%x", clean, sum[:4]), "-")
}

func checkFree(planned []file) error {
	var errs []error
	for _, f := range planned {
		switch _, err := os.Lstat(f.path); {
		case err == nil:
			errs = append(errs, fmt.Errorf("%s exists already", f.path))
		case !errors.Is(err, fs.ErrNotExist):
			errs = append(errs, err)
		}
	}
	if len(errs) == 0 {
		return nil
	}
	summary := fmt.Errorf("nothing was written, as %d of %d files are in the way: choose an empty directory", len(errs), len(planned))
	return errors.Join(append(errs[:min(len(errs), mostListed)], summary)...)
}

func create(f file) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
		return err
	}
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = out.Write(f.text)
	if err = errors.Join(err, out.Close()); err != nil {
		return errors.Join(err, os.Remove(f.path))
	}
	return nil
}
