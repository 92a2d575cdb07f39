package marker_test

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/spec"
)

func TestANoteOfWhatIsOwedStillOpens(t *testing.T) {
	kind := &spec.Kind{MarkerLimit: 255, Fields: []spec.Field{
		{Name: "powerState", Enum: []string{"running", "stopped"}}, {Name: "isTemplate", Type: spec.Bool}, {Name: "cpus", Type: spec.Int}}}
	plain, _ := marker.Parse(samples(t)[1])
	sample, err := os.ReadFile("testdata/v1-owed.txt")
	if err != nil {
		t.Fatal(err)
	}
	text, want := strings.TrimSpace(string(sample)), spec.Values{"powerState": "running", "isTemplate": false}
	if got := plain.Owing(kind, spec.Values{"powerState": "running", "isTemplate": false, "cpus": int64(5000)}).String(); got != text {
		t.Errorf("got %s, want %s", got, text)
	}
	noted, _ := marker.Parse(text)
	if got := noted.Owed(kind); !reflect.DeepEqual(got, want) || noted.Owing(kind, nil) != plain || plain.Owes() {
		t.Errorf("%s owes %v", text, got)
	}
	if got := plain.Owing(kind, spec.Values{"cpus": int64(4)}).Owed(kind); got.Int("cpus") != 4 {
		t.Errorf("a count came back as %v", got)
	}
	if kind.MarkerLimit = len(plain.String()); plain.Owing(kind, want) != plain {
		t.Error("a note was added where there is no room")
	}
}
