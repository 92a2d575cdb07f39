package xenorchestra

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tidwall/gjson"
)

func TestRecordsDecodeAsWithEncodingJSON(t *testing.T) {
	t.Parallel()
	recorded, err := os.ReadFile("internal/simulator/testdata/records.json")
	if err != nil {
		t.Fatal(err)
	}
	texts := []string{
		`{"id":"a","name_label":"\"\\\n\u00e9\ud83d\ude00 é","tags":["}","\\",""],"size":9007199254740993,"VDI":null,"VIFs":null,"rateLimit":1.5}`,
		`{"size":1.5}`, `{"size":"1"}`, `{"tags":[1]}`, `{"tags":"a"}`, `{"attached":1}`, `{"name_label":{}}`,
	}
	for _, item := range gjson.ParseBytes(recorded).Map() {
		texts = append(texts, item.Raw)
	}
	for _, text := range texts {
		want := &record{}
		wantErr := json.Unmarshal([]byte(text), want)
		if want.Type == typePIF {
			want.MAC = "" // its key is "mac", and only a VIF's is used
		}
		got, err := parse[record](gjson.Parse(text))
		if (err != nil) != (wantErr != nil) {
			t.Errorf("%s: got the error %v, want %v", text, err, wantErr)
		} else if diff := cmp.Diff(want, got, cmp.AllowUnexported(record{}), cmpopts.IgnoreUnexported(source{}), cmpopts.EquateEmpty()); err == nil && diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestABrokenListIsNoShorterList(t *testing.T) {
	t.Parallel()
	for _, text := range []string{`[{"id":"a"},{"id":"b"`, `{"a":{"id":"a"},oops}`, `[{"id":"a"},7]`, `true`} {
		err := eachItem("user.getAll", gjson.Parse(text), func(item gjson.Result) error {
			_, err := parse[user](item)
			return err
		})
		if err == nil {
			t.Errorf("%s was taken for a list", text)
		}
	}
}
