package simulator

var (
	highAvailability = rule{Enum: []string{"best-effort", "restart", ""}, Optional: true}
	stopParams       = fields{"id": text, "force": opt(flag), "bypassBlockedOperation": opt(flag)}
)

// createParams is open: other keys go unchecked to the setters, which ignore those they do not know.
var createParams = fields{
	"*":        anything,
	"template": text, "name_label": text, "name_description": opt(emptyOK), "clone": opt(flag),
	"cloudConfig": opt(text), "networkConfig": opt(text), "coreOs": opt(flag),
	"bootAfterCreate": opt(flag), "destroyCloudConfigVdiAfterBoot": opt(flag),
	"resourceSet": opt(text), "share": opt(flag), "acls": opt(listOf(objectOf(fields{"subject": text, "action": text}))),
	"affinityHost": opt(text), "hvmBootFirmware": opt(text), "coresPerSocket": opt(oneOf("string", "number")),
	"createVtpm": opt(flag), "copyHostBiosStrings": opt(flag), "pv_args": opt(text), "vgpuType": opt(text), "gpuGroup": opt(text),
	"installation":  opt(objectOf(fields{"method": text, "repository": text})),
	"VIFs":          opt(listOf(objectOf(addresses.with(fields{"network": text, "mac": opt(text)})))),
	"VDIs":          opt(listOf(objectOf(fields{"SR": text, "size": quantity, "type": text, "*": anything}))),
	"existingDisks": opt(objectOf(fields{"*": objectOf(fields{"size": opt(quantity), "$SR": opt(text), "*": anything})})),
}

var setParams = fields{
	"id": text, "name_label": opt(text), "name_description": opt(emptyOK),
	"notes":        {Types: nullable.Types, MaxLength: 2048, Optional: true},
	"auto_poweron": opt(flag), "high_availability": highAvailability, "startDelay": opt(integer), "affinityHost": opt(nullable),
	"blockedOperations": opt(objectOf(fields{"*": oneOf("boolean", "null", "string")})),
	"CPUs":              opt(integer), "cpusMax": opt(quantity), "coresPerSocket": opt(oneOf("string", "number", "null")),
	"cpuMask": opt(listOf(integer)), "cpuWeight": opt(oneOf("integer", "null")), "cpuCap": opt(oneOf("integer", "null")),
	"memory": opt(quantity), "memoryMin": opt(quantity), "memoryMax": opt(quantity), "memoryStaticMax": opt(quantity),
	"resourceSet": opt(nullable), "share": opt(flag), "creation": opt(objectOf(fields{"user": opt(text)})),
	"xenStoreData": opt(objectOf(fields{"*": nullable})), "suspendSr": opt(nullable),
	"secureBoot": opt(flag), "hvmBootFirmware": opt(nullable), "uefiMode": {Enum: []string{"setup", "user"}, Optional: true},
	"virtualizationMode": opt(text), "PV_args": opt(text), "viridian": opt(flag), "hasVendorDevice": opt(flag),
	"expNestedHvm": opt(flag), "nestedVirt": opt(flag), "nicType": opt(nullable), "vga": opt(text), "videoram": opt(oneOf("number")),
}

var vmMethods = map[string]method{
	"vm.create": {
		run: (*world).createVM, params: createParams, access: signedIn, detail: "name_label", invent: inventID,
		resolve: lookups{"template": {typeTemplate}, "vgpuType": {"vgpuType"}, "gpuGroup": {"gpuGroup"}},
	},
	"vm.set":           {run: onLive((*world).setVM), params: setParams, resolve: anyVM},
	"vm.setAndRestart": {run: onLive((*world).setAndRestart), params: setParams.with(fields{"force": opt(flag)}), resolve: anyVM},
	"vm.start": {
		run: onLive((*world).startVM), resolve: lookups{"id": {typeVM}, "host": {typeHost}},
		params: fields{"id": text, "host": opt(text), "force": opt(flag), "bypassMacAddressesCheck": opt(flag)},
	},
	"vm.stop": {
		run: onLive((*world).stopVM), resolve: byID(typeVM),
		params: stopParams.with(fields{"forceShutdownDelay": opt(oneOf("number"))}),
	},
	"vm.restart": {run: onLive((*world).restartVM), params: stopParams, resolve: byID(typeVM)},
	"vm.suspend": {run: onLive((*world).suspendVM), params: idOnly, resolve: byID(typeVM)},
	"vm.pause":   {run: onLive((*world).pauseVM), params: idOnly, resolve: byID(typeVM)},
	"vm.resume":  {run: onLive((*world).resumeVM), params: idOnly, resolve: byID(typeVM)},
	"vm.delete": {
		run: onLive((*world).deleteVM), resolve: anyVM,
		params: fields{
			"id": text, "deleteDisks": opt(flag), "force": opt(flag),
			"forceBlockedOperation": opt(flag), "forceDeleteDefaultTemplate": opt(flag),
		},
	},
}
