package simulator

import "github.com/google/uuid"

const serverVersion = "5.207.2"

type access int

const (
	adminOnly access = iota
	byACL            // see permits
	signedIn
	anyone
)

// method is one entry of the API.
type method struct {
	run     func(*world, request) (any, error)
	params  fields  // none: the parameters are not checked
	resolve lookups // parameters that must name a cached object
	access  access
	write   bool
	detail  string         // the parameter whose value the Tap reports
	invent  func(args) any // the reply under tap.Ignore, where it is not true
}

// lookups maps a parameter to the types that it may name; no types means any.
type lookups map[string][]string

func (m method) pretend(params args) any {
	if m.invent == nil {
		return true
	}
	return m.invent(params)
}

func inventID(args) any        { return uuid.NewString() }
func inventRecord(a args) any  { return dict{"id": uuid.NewString(), "name": a["name"]} }
func echoID(a args) any        { return a["id"] }
func byID(t ...string) lookups { return lookups{"id": t} }

// done adapts a handler that has no result, for which xo-server answers true.
func done(run func(*world, request) error) func(*world, request) (any, error) {
	return func(w *world, r request) (any, error) { return true, run(w, r) }
}

var (
	idOnly    = fields{"id": text}
	addresses = fields{"allowedIpv4Addresses": opt(texts), "allowedIpv6Addresses": opt(texts)}
	mtuRule   = rule{Types: []string{"integer"}, Minimum: 68, Optional: true}
	anyVM     = byID(typeVM, typeSnapshot, typeTemplate)
	anyVDI    = []string{typeVDI, typeVDISnapshot}
)

var methods = map[string]method{}

// The table is filled here because system.getMethodsInfo refers back to it.
func init() {
	for _, reads := range []map[string]method{sessionMethods, readMethods} {
		for name, m := range reads {
			methods[name] = m
		}
	}
	for _, writes := range []map[string]method{vmMethods, diskMethods, cdMethods, networkMethods, labelMethods, accountMethods, cloudConfigMethods, resourceSetMethods, jobMethods} {
		for name, m := range writes {
			m.write = true
			if m.access == adminOnly && m.resolve != nil {
				m.access = byACL
			}
			methods[name] = m
		}
	}
}

var readMethods = map[string]method{
	"system.getServerVersion": {access: anyone, run: func(*world, request) (any, error) { return serverVersion, nil }},
	"system.getMethodsInfo":   {access: anyone, run: describeMethods},
	"xo.getAllObjects": {
		access: signedIn, run: (*world).getAllObjects,
		params: fields{"filter": opt(oneOf("object", "string")), "limit": opt(oneOf("number")), "ndjson": opt(flag)},
	},
	"server.getAll":                    {run: listing[*xenServer]},
	"user.getAll":                      {run: listing[*user]},
	"group.getAll":                     {run: listing[*group]},
	"job.getAll":                       {run: listing[*job]},
	"acl.get":                          {run: listing[*acl]},
	"acl.getCurrentPermissions":        {access: signedIn, run: (*world).currentPermissions},
	"resourceSet.getAll":               {access: signedIn, run: (*world).listResourceSets},
	"cloudConfig.getAll":               {access: signedIn, run: listCloudConfigs("")},
	"cloudConfig.getAllNetworkConfigs": {access: signedIn, run: listCloudConfigs(networkConfigType)},
}

func listing[T any](w *world, _ request) (any, error) { return all[T](w.stored), nil }

func describeMethods(*world, request) (any, error) {
	info := dict{}
	for name, m := range methods {
		described := dict{"params": fields{}.with(m.params)}
		switch m.access {
		case adminOnly:
			described["permission"] = permissionAdmin
		case anyone:
			described["permission"] = nil
		}
		info[name] = described
	}
	return info, nil
}
