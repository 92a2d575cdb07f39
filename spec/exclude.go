package spec

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
)

// exclusions are the globs of --exclude. Each matches the end of a path, so "tests" is any file or folder of that name.
type exclusions []*exclusion

type exclusion struct {
	given, glob string
	used        bool
}

func newExclusions(globs []string, errs *errorList) (all exclusions) {
	for _, given := range globs {
		glob := strings.TrimPrefix(path.Clean(filepath.ToSlash(given)), "**/")
		if _, err := path.Match(glob, ""); err != nil || given == "" || strings.Contains(glob, "**/") {
			errs.addf(Position{File: "--exclude"}, "%.80q is not a glob such as tests, '*.vars.yaml' or 'prod/*'", given)
		} else {
			all = append(all, &exclusion{given: given, glob: glob})
		}
	}
	return all
}

func (all exclusions) match(file string) (matched bool) {
	for _, e := range all {
		name := file
		if filepath.IsAbs(e.given) {
			name, _ = filepath.Abs(file)
		}
		segments := strings.Split(filepath.ToSlash(name), "/")
		end := segments[max(0, len(segments)-1-strings.Count(e.glob, "/")):]
		if ok, _ := path.Match(e.glob, strings.Join(end, "/")); ok {
			e.used, matched = true, true
		}
	}
	return matched
}

func (all exclusions) warnOfUnused(errs *errorList) {
	for _, e := range all {
		if !e.used {
			errs.warn(Position{File: "--exclude"}, fmt.Sprintf("%.80q matches nothing in the directories of -f", e.given))
		}
	}
}
