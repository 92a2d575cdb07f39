package opennebula

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/invctl/invctl/spec"
)

var (
	hostStatuses    = []string{"enabled", "disabled", "offline"} // numbered as one.host.status has them
	hostNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,61}[A-Za-z0-9]$`)
)

func host() *kind {
	return &kind{
		Kind: spec.Kind{
			Name: "Host", Doc: "A hypervisor. Its name is the address at which OpenNebula reaches it.", Unique: true, Terraform: terraform("host"),
			CheckCreate: checkNewHost, Check: checkHost,
			Fields: []spec.Field{
				{
					Name: "cluster", Type: spec.Link, Flags: spec.AtCreate, To: []string{"Cluster"}, Mirror: "hosts",
					Default: spec.Ref{Kind: "Cluster", ID: defaultID}, Doc: "Its one cluster.",
				},
			},
		},
		pool: hostPool, bare: true, privileged: true,
		bound: append(bindings{
			bind("VM_MAD", spec.Field{Name: "driver", Flags: spec.NeededToCreate, Doc: "The virtualisation driver, such as kvm or lxc."}),
			bind("IM_MAD", spec.Field{Name: "monitorDriver", Doc: "The monitoring driver. A new host without one uses driver."}),
		}, reservations("this host, in place of its cluster's setting")...),
		properties: []property{
			{
				Field: spec.Field{Name: "status", Enum: hostStatuses, Doc: "A disabled host gets no new VMs; an offline one is not monitored either."},
				read:  func(_ *conn, element *node) any { return hostStatus(element.get("STATE")) },
				set: func(ctx context.Context, h handle, status any) error {
					return h.do(ctx, "status", max(0, slices.Index(hostStatuses, format(status))))
				},
			},
		},
		// What the monitoring probes report.
		attributes: attributeMap{platform: keys(`ARCH CGROUPS_VERSION CLUSTER_NAME CPUSPEED ERROR HOSTNAME HYPERVISOR KVM_\w+ LXC_\w+ MODELNAME
			(TOTAL|FREE|USED)(CPU|MEMORY) NET[RT]X TOTAL_(WILDS|ZOMBIES) WILDS ZOMBIES VERSION VM MEMORY_ENCRYPTION`)},
		allocate: func(ctx context.Context, h handle, values spec.Values, _ *patch) (string, error) {
			driver := values.Text("driver")
			return h.allocate(ctx, values.Text(spec.NameField), cmp.Or(values.Text("monitorDriver"), driver), driver, clusterOrDefault(values.Ref("cluster")))
		},
	}
}

// checkNewHost is not a rule of the field, since a rename can give a host any name.
func checkNewHost(want spec.Values) error {
	if name := want.Text(spec.NameField); !hostNamePattern.MatchString(name) {
		return fmt.Errorf("%q cannot name a host: use 2 to 63 letters, digits, '-', '.' and '_', with a letter or digit at each end", name)
	}
	return nil
}

func hostStatus(state string) string {
	switch state {
	case "4", "7": // disabled, and disabled while being polled
		return "disabled"
	case "8":
		return "offline"
	}
	return "enabled"
}

func checkHost(p spec.Proposal) []spec.FieldError {
	var f findings
	f.refuseClearing(p, "driver", "monitorDriver")
	return f
}
