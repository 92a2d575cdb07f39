package marker_test

import (
	"os"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine/internal/marker"
)

func TestTheVersionsOfSecretsStillOpen(t *testing.T) {
	plain, _ := marker.Parse(samples(t)[1])
	sample, err := os.ReadFile("testdata/v1-versions.txt")
	if err != nil {
		t.Fatal(err)
	}
	text, written := strings.TrimSpace(string(sample)), plain
	if written.Hashes = plain.Hashes.WithVersions(map[string]string{"password": "2", "attributes[TOKEN]": "a"}); written.String() != text {
		t.Errorf("got %s, want %s", written, text)
	}
	m, _ := marker.Parse(text)
	if !m.Hashes.HasVersion("password", "2") || m.Hashes.HasVersion("password", "a") || m.Owes() || m.Hashes.WithVersions(nil) != plain.Hashes {
		t.Errorf("%s is misread", text)
	}
}
