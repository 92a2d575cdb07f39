package simulator

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"math"
	"slices"
	"time"
)

// inventory is all that a server knows. The server's lock guards it.
type inventory struct {
	Options
	methods map[string]method

	clusters   *pool[*cluster]
	hosts      *pool[*host]
	datastores *pool[*datastore]
	networks   *pool[*network]
	secgroups  *pool[*secgroup]
	templates  *pool[*vmTemplate]
	images     *pool[*image]
	vms        *pool[*vm]
	routers    *pool[*router]
	vmGroups   *pool[*vmGroup]
	users      *pool[*user]
	groups     *pool[*group]
	vdcs       *pool[*vdc]

	federation federation
	rules      map[int]rule
	nextAction int // of the scheduled ones
	nextRule   int

	driver  Driver
	jobs    []job
	reads   int
	pending idSet // VMs that wait for the scheduler
	booting idSet // VMs that run, and whose guests have yet to be heard of
	broken  idSet // VMs whose guests do not come up

	key        string
	plaintexts map[string]string // by ciphertext
}

// job is background work, which is due after a number of reads.
type job struct {
	due    int
	finish func(failed bool)
}

const (
	// firstFreeID is where IDs start for the kinds that have built-in objects.
	firstFreeID   = 100
	driverFailure = "simulated driver failure"
	// groupDriver decides the groups of the users that it authenticates.
	groupDriver = "ldap"
)

func newInventory(options Options) *inventory {
	inv := &inventory{
		Options: options, methods: map[string]method{}, pending: idSet{}, booting: idSet{}, broken: idSet{},
		key: rand.Text(), plaintexts: map[string]string{},
	}
	inv.reader("system.version", "", func(*call) (any, error) { return choose(inv.Version610, "6.10.5", "7.4.0"), nil })
	inv.reader("system.config", "", inv.configuration)
	inv.reader("zonepool.info", "", inv.listZones)
	inv.installRules()
	// Each of these also makes its built-in objects, which need those before them.
	inv.installVDCs()
	inv.installGroups()
	inv.installUsers()
	inv.installClusters()
	inv.installHosts()
	inv.installDatastores()
	inv.installSecgroups()
	inv.installNetworks()
	inv.installImages()
	inv.installVMs()
	inv.installTemplates()
	inv.installVMGroups()
	inv.installHardware()
	inv.installRouters()
	inv.installRecords()
	inv.settle()
	return inv
}

func (inv *inventory) configuration(c *call) (any, error) {
	settings := template{}
	settings.setAll(vector{"DEFAULT_DEVICE_PREFIX": devicePrefix, "ONE_KEY": choose(c.user.isAdmin(), inv.key, "***")})
	settings.set("CONTEXT_ALLOW_ETH_UPDATES", "NO")
	settings.add("AUTH_MAD_CONF", vector{"NAME": groupDriver, "DRIVER_MANAGED_GROUPS": "YES"})
	for noun, paths := range map[string][]string{"VM": vmRestricted, "VNET": inv.networks.restricted, "IMAGE": inv.images.restricted} {
		for _, path := range paths {
			settings[noun+"_RESTRICTED_ATTR"] = append(settings[noun+"_RESTRICTED_ATTR"], value{text: path})
		}
	}
	for kind, rights := range vdcGrants {
		settings.setAll(vector{"DEFAULT_VDC_" + choose(kind == "NET", "VNET", kind) + "_ACL": rights, "DEFAULT_VDC_CLUSTER_" + kind + "_ACL": rights})
	}
	for _, driver := range liveResizeDrivers {
		settings.add("VM_MAD", vector{"NAME": driver, "LIVE_RESIZE": "yes"})
	}
	settings.add("FEDERATION", inv.federation.settings())
	var d document
	d.template("OPENNEBULA_CONFIGURATION", settings)
	return d.String(), nil
}

func (inv *inventory) later(finish func(failed bool)) {
	inv.jobs = append(inv.jobs, job{inv.reads + inv.Lag, finish})
}

func (inv *inventory) finishDue() {
	for inv.driver != Held && len(inv.jobs) > 0 && inv.jobs[0].due <= inv.reads {
		next := inv.jobs[0]
		inv.jobs = inv.jobs[1:]
		next.finish(inv.driver == Failing)
	}
}

// advance follows every call.
func (inv *inventory) advance(wrote bool) {
	if wrote {
		inv.schedule()
	} else {
		inv.reads++
	}
	inv.finishDue()
	inv.finishBoots(inv.reads)
}

func (inv *inventory) settle() {
	for inv.driver != Held && len(inv.jobs) > 0 {
		inv.reads += inv.Lag
		inv.finishDue()
	}
	if inv.driver != Held {
		inv.finishBoots(math.MaxInt)
	}
}

// encrypt gives equal text equal ciphertext, and leaves ciphertext as it is.
func (inv *inventory) encrypt(text string) string {
	if _, encrypted := inv.plaintexts[text]; encrypted || text == "" {
		return text
	}
	mac := hmac.New(sha256.New, []byte(inv.key))
	mac.Write([]byte(text))
	ciphertext := base64.StdEncoding.EncodeToString(mac.Sum(nil)[:16])
	inv.plaintexts[ciphertext] = text
	return ciphertext
}

func (inv *inventory) decrypt(text string) string {
	plaintext, encrypted := inv.plaintexts[text]
	return choose(encrypted, plaintext, text)
}

// on7 returns the names and values of fields that 6.10 lacks.
func (inv *inventory) on7(pairs ...any) []any {
	return choose(inv.Version610, nil, slices.Clip(pairs))
}

func (o *object) recordError(message string) {
	o.tpl.set("ERROR", time.Now().Format(time.ANSIC)+" : "+message)
}
