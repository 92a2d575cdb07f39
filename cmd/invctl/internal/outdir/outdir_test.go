package outdir

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/invctl/invctl/spec"
)

func TestEveryNameGetsAPlainFileOfItsOwn(t *testing.T) {
	schema := &spec.Schema{Name: "test", Kinds: []*spec.Kind{{Name: "Thing"}}}
	files := &spec.Files{Sites: []spec.Site{{Name: "../up", Backend: schema.Name}}}
	for _, name := range []string{"web", "Web", "WEB", "a/b", "a b", "a-b", "../../escape", ".hidden", "..", "NUL", "com1.x", "数据", "库",
		strings.Repeat("x", 300), strings.Repeat("x", 301)} {
		files.Documents = append(files.Documents, &spec.Document{Backend: schema.Name, Kind: schema.Kinds[0], Site: "../up", Name: name})
	}
	dir := t.TempDir()
	if _, err := Write(dir, files); err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "Thing", "*"))
	plain, folded := regexp.MustCompile(`^\w[\w.-]{0,120}\.yaml$`), map[string]bool{}
	for _, path := range paths {
		name := strings.ToLower(filepath.Base(path))
		if folded[name] = true; !plain.MatchString(name) || strings.HasPrefix(name, "nul") || strings.HasPrefix(name, "com1") {
			t.Errorf("%s is not a portable name", name)
		}
	}
	loaded, err := spec.Load(spec.Input{Paths: []string{dir}}, []*spec.Schema{schema})
	if err != nil {
		t.Fatal(err)
	}
	if want := len(files.Documents); len(folded) != want || len(loaded.Documents) != want {
		t.Errorf("%d distinct files give %d documents, want %d", len(folded), len(loaded.Documents), want)
	}
}

func TestAFailedWriteLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	files := &spec.Files{Inventory: "prod", Documents: []*spec.Document{{Kind: &spec.Kind{Name: "Thing"}, Site: "ams", Name: "a"}}}
	if err := os.Symlink("nowhere", filepath.Join(dir, "ams")); err != nil {
		t.Skip("needs symbolic links")
	}
	_, err := Write(dir, files)
	if left, _ := filepath.Glob(filepath.Join(dir, "*.yaml")); err == nil || len(left) > 0 {
		t.Errorf("%v is left, and the error is %v", left, err)
	}
}
