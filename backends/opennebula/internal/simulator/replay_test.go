package simulator

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// ignored matches the parts of documents that the simulator does not model and no inventory client reads.
// Of a VM's history, only the last record counts, and of that only where the VM is.
var ignored = regexp.MustCompile(`/HOST/MONITORING|/HOST_SHARE/DATASTORES|/IMAGE/SNAPSHOTS|/PCI/VM_|` +
	`/HISTORY/(SEQ|[PRE]?[SE]TIME|PLAN_ID|ACTION_ID|ACTION|UID|GID|REQUEST_ID)$`)

// volatile matches the times and random values, which must be present but may differ.
var volatile = regexp.MustCompile(`/(REGTIME|MODTIME|STIME|ETIME|LOCK/TIME|LOCK/REQ_ID|OS/UUID|TOKEN_PASSWORD|LOGIN_TOKEN/(TOKEN|EXPIRATION_TIME))$`)

// random matches the volatile values that only their content gives away: the date in an error, a MAC that does not
// come from one of the recordings' IPv4 addresses, and an IPv6 address made from such a MAC.
var random = regexp.MustCompile(`^\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}|^02:00:..:..:..:..$|[0-9a-f]*ff:fe[0-9a-f:]+$`)

const derivedMAC = "02:00:c0:00:02:"

// recordedCiphertext is "example" under the recorded server's key.
const recordedCiphertext = "C6rLfL6ffEImFWcH1n4wnw=="

// wording matches the end of a message from where the simulator uses its own words.
var wording = regexp.MustCompile(`(Parse error|Error parsing|; Not authorized| = \[ UID| \d{10}$).*|[. ]+$`)

// ownWordsFrom is the first scenario of those in which the simulator words every error itself. Codes are still compared.
const ownWordsFrom = "22"

// stockMachineFrom is the first scenario whose server had the KVM driver's stock configuration.
const stockMachineFrom = "31"

type recordedCall struct {
	Method   string
	Params   []any
	Auth     *string
	Driver   string
	Response []any
	Fault    *struct{ FaultCode int }
}

func TestReplay(t *testing.T) {
	files, err := filepath.Glob("testdata/recordings/*.jsonl.gz")
	if err != nil || len(files) != 31 {
		t.Fatalf("found %d recordings: %v", len(files), err)
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl.gz")
		t.Run(name, func(t *testing.T) {
			server := start(t, Options{Monitor: name == "05-host-monitored", Machine: choose(name < stockMachineFrom, "", "q35")})
			text := strings.ReplaceAll(readGzip(t, file), recordedCiphertext, server.inventory.encrypt("example"))
			for i, line := range strings.Split(strings.TrimSpace(text), "\n") {
				place := fmt.Sprintf("%s:%d", name, i+1)
				var recorded recordedCall
				if err := json.Unmarshal([]byte(line), &recorded); err != nil {
					t.Fatalf("%s: %v", place, err)
				}
				if differences := replay(t, server, recorded, name < ownWordsFrom); len(differences) > 0 {
					t.Errorf("%s %s:\n%s", place, recorded.Method, strings.Join(differences, "\n"))
				}
			}
		})
	}
}

func readGzip(t *testing.T, path string) string {
	t.Helper()
	packed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func replay(t *testing.T, server *Server, recorded recordedCall, sameWords bool) (differences []string) {
	t.Helper()
	server.SetDriver(map[string]Driver{"held": Held, "failing": Failing}[recorded.Driver])
	auth := Auth
	if recorded.Auth != nil {
		auth = *recorded.Auth
	}
	got, err := post(server, recorded.Method, append([]any{auth}, fromJSON(recorded.Params)...)...)
	if f, failed := errors.AsType[*fault](err); failed && recorded.Fault != nil && f.code == recorded.Fault.FaultCode {
		return nil
	}
	if err != nil || recorded.Fault != nil {
		return []string{fmt.Sprintf("got %v %v, want %v %v", got, err, recorded.Response, recorded.Fault)}
	}
	have, want := facts(t, got), facts(t, fromJSON(recorded.Response))
	if recorded.Method == "one.user.login" {
		have["value"] = choose(len(have["value"]) == len(want["value"]), want["value"], have["value"])
	}
	if !sameWords {
		have["message"] = want["message"]
	}
	all := maps.Clone(have)
	maps.Copy(all, want)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if have[path] != want[path] {
			differences = append(differences, fmt.Sprintf("%s: got %s, want %s", path, cmp.Or(have[path], "nothing"), cmp.Or(want[path], "nothing")))
		}
	}
	return differences
}

func fromJSON(values []any) []any {
	converted := make([]any, len(values))
	for i, v := range values {
		switch v := v.(type) {
		case float64:
			converted[i] = int(v)
		case []any:
			converted[i] = fromJSON(v)
		default:
			converted[i] = v
		}
	}
	return converted
}

// facts flattens a response to what must be equal, by path.
func facts(t *testing.T, response []any) map[string]string {
	t.Helper()
	found := map[string]string{"success, code and object": fmt.Sprint(response[0], response[2:])}
	text, _ := response[1].(string)
	switch {
	case response[0] == false:
		found["message"] = wording.ReplaceAllString(text, "")
	case strings.HasPrefix(text, "<"):
		var root xmlNode
		if err := xml.Unmarshal([]byte(text), &root); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		flatten(found, root, "/"+root.name, "/"+root.name)
	default:
		found["value"] = fmt.Sprintf("%#v", response[1])
	}
	return found
}

// flatten numbers repeated elements in place, and leaves path without numbers, for the patterns.
func flatten(found map[string]string, node xmlNode, place, path string) {
	if ignored.MatchString(path) {
		return
	}
	children := node.children
	switch {
	case volatile.MatchString(path):
		found[place] = "any value"
	case len(children) == 0 && strings.HasPrefix(node.text, derivedMAC):
		found[place] = node.text
	case len(children) == 0:
		found[place] = fmt.Sprintf("%q", random.ReplaceAllString(node.text, "*"))
	case node.name == "HISTORY_RECORDS":
		children = children[len(children)-1:]
	}
	seen := map[string]int{}
	for _, child := range children {
		seen[child.name]++
		flatten(found, child, place+"/"+child.name+choose(seen[child.name] > 1, fmt.Sprint("#", seen[child.name]), ""), path+"/"+child.name)
	}
	if node.name == "USER" && found[place+"/NAME"] == `"serveradmin"` {
		delete(found, place+"/PASSWORD") // random
	}
}
