package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/invctl/invctl/spec"
)

// The samples are what a release wrote, so they are never regenerated.
func TestExportsOfVersion1StillOpen(t *testing.T) {
	for _, schema := range allSchemas() {
		t.Run(schema.Name, func(t *testing.T) {
			path := filepath.Join("testdata", "export-v1", schema.Name+".yaml")
			files, err := spec.Load(spec.Input{Paths: []string{path}}, allSchemas())
			if err != nil {
				t.Fatal(err)
			}
			want := bytes.Count(must(os.ReadFile(path)), []byte("apiVersion: "+schema.Name+"/v1\n"))
			if got := len(files.Documents); got != want || want == 0 {
				t.Errorf("opened %d documents of %d", got, want)
			}
		})
	}
}
