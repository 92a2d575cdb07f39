package opennebula

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/invctl/invctl/backends/internal/estate"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func TestLivedInEstate(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		others := c.moveIn()
		env := maps.Clone(c.env)
		var trespasses func() []string
		env["ONE_XMLRPC"], trespasses = watchWrites(t, c.env["ONE_XMLRPC"], others)
		estate.Run(t, estate.Estate{
			Schema: New().Schema(), Env: env, Trespasses: trespasses,
			Others: func(t *testing.T) map[string]string {
				described := map[string]string{}
				for _, other := range others {
					api, id, _ := strings.Cut(other, " ")
					described[other] = c.describe(t, api, id)
				}
				return described
			},
			Canaries: []string{"canary"},
			LeftOut:  []string{"of other users", "OneFlow service", "virtual router", "Kubernetes", "TLS_KEY"},
			Edits: map[string]spec.Values{
				"VirtualMachine/test-node": {"memory": 128 * spec.MiB, "disks": []any{}},
				"VirtualNetwork/test-net":  {"dns": "192.0.2.53"},
			},
			Prune:  []string{"Template/test-spare", "Image/test-spare"},
			Delete: []string{"VirtualMachine/test-node"},
			InUse:  []string{"Image/test-base", "Template/test-router", "VirtualNetwork/test-net", "User/test-alice", "Datastore/test-images"},
		})
	})
}

// moveIn fills the cloud as its administrator, a tenant, OneFlow and Kubernetes would. It returns what is not
// the administrator's own, each as "API ID".
func (c *cloud) moveIn() (others []string) {
	other := func(api string, id objectID) objectID {
		others = append(others, api+" "+string(id))
		return id
	}
	const small, secrets = "CPU=0.1 MEMORY=64 ", ` JOIN="canary-input" CONTEXT=[NETWORK=YES,TLS_KEY="canary-key",USER_DATA="canary-data"]`
	hostID := c.make("host", "test-host", "dummy", "dummy", -1)
	system := c.make("datastore", `NAME="test-system" TYPE=SYSTEM_DS TM_MAD=dummy`, -1)
	store := c.make("datastore", `NAME="test-images" DS_MAD=dummy TM_MAD=dummy CEPH_KEY="canary-ceph"`, -1)
	network := c.make("vn", `NAME="test-net" VN_MAD=dummy BRIDGE=br0 AR=[TYPE=IP4,IP=192.0.2.10,SIZE=20]`, -1)
	c.make("image", `NAME="test-base" TYPE=DATABLOCK SIZE=8`, store, true)
	c.make("image", `NAME="test-spare" TYPE=DATABLOCK SIZE=8`, store, true)
	c.make("image", `NAME="test-twin" TYPE=DATABLOCK SIZE=8`, store, true)
	c.make("template", `NAME="test-spare" `+small+secrets)
	nic := "NIC=[NETWORK_ID=" + string(network) + "]"

	volume := c.make("image", `NAME="test-pvc" TYPE=DATABLOCK SIZE=8 PERSISTENT=YES OWNER="csi.opennebula.io"`, store, true)
	other("image", c.make("image", `NAME="test-free-pvc" TYPE=DATABLOCK SIZE=8 PERSISTENT=YES OWNER="csi.opennebula.io"`, store, true))
	node := c.make("vm", `NAME="test-node" `+small+nic+secrets+` DISK=[TYPE=swap,SIZE=4] DISK=[IMAGE_ID=`+string(volume)+`]`, true)
	c.call("vm.deploy", node, hostID, false, system, "")
	if err := c.handle("vm", node).reach(c.t.Context(), running); err != nil {
		c.t.Fatal(err)
	}

	private := other("vn", c.make("vn", `NAME="test-private" VN_MAD=dummy BRIDGE=br1`, -1))
	service := other("document", c.make("document", serviceDocument("test-shop", `{"networks_values":[{"test-private":{"id":%s,"template_id":0}}]}`, private), 100))
	c.call("vn.rename", private, "test-private-"+string(service))
	other("vm", c.make("vm", fmt.Sprintf(`NAME="test-shop-web" SERVICE_ID=%s ROLE_NAME=web `, service)+small+nic+secrets, true))

	routerTemplate := c.make("template", `NAME="test-router" VROUTER=YES `+small)
	c.call("vrouter.instantiate", other("vrouter", c.make("vrouter", `NAME="test-router" ROLE_NAME=edge SERVICE_ID=`+string(service)+" "+nic)), 1, routerTemplate, "test-router", true, "")
	other("vm", c.id("vm", "test-router"))

	// The tenant uses invctl too, and has chosen the same name for her inventory and for her image.
	alice := c.tenant("test-alice", 1)
	other("template", alice.make("template", `NAME="test-hers" DISK=[IMAGE="test-base",IMAGE_UNAME=oneadmin]`+secrets))
	hers := alice.Load(strings.Replace(inventory(
		doc("Image", "test-data", "name: test-twin, datastore: test-images, size: 8MiB"),
		doc("VirtualMachine", "test-app", "cpu: 0.1, memory: 64MiB, powerState: hold, context: {TLS_KEY: {env: FIRST_SECRET}}"),
	), "{name: test}", "{name: "+estate.Inventory+"}", 1))
	for _, event := range alice.applyFiles(hers) {
		if event.Operation.Action == engine.Create {
			other(apiOfKind[event.Operation.Kind], objectID(event.LiveID))
		}
	}
	return others
}

var writePattern = regexp.MustCompile(`(?s)<methodName>one\.(\w+)\.(\w+)<.*?<(?:int|i4)>(\d+)<`)

// watchWrites puts a proxy before a server. It returns its URL, and a list of the writes that it has seen to the objects.
func watchWrites(t *testing.T, endpoint string, objects []string) (string, func() []string) {
	target, err := url.Parse(endpoint)
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var writes []string
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the server refuses a request that is cut short
		if call := writePattern.FindStringSubmatch(string(body)); call != nil && call[2] != "info" && slices.Contains(objects, call[1]+" "+call[3]) {
			mu.Lock()
			writes = append(writes, strings.Join(call[1:], " "))
			mu.Unlock()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL + target.Path, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(writes)
	}
}
