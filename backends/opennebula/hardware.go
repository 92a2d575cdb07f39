package opennebula

import (
	"errors"
	"regexp"
	"strings"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// The hardware that templates and VMs have besides disks and NICs.
var (
	limitFields = bindings{
		bind("VCPU_MAX", spec.Field{Name: "maxVcpus", Type: spec.Int, Normalize: positive, Doc: "Up to this, vcpus can grow while the VM runs."}),
		bind("MEMORY_MAX", spec.Field{Name: "maxMemory", Type: spec.Size, Doc: "Up to this, memory can grow while the VM runs."}),
	}
	topologySection = section{name: "topology", vector: "TOPOLOGY", doc: "How the guest sees its CPUs, and how they lie on the host's.", bound: bindings{
		bind("SOCKETS", spec.Field{Name: "sockets", Type: spec.Int, Normalize: positive, Doc: "The number of sockets."}),
		bind("CORES", spec.Field{Name: "cores", Type: spec.Int, Normalize: positive, Doc: "The cores of each socket."}),
		bind("THREADS", spec.Field{Name: "threads", Type: spec.Int, Normalize: positive, Doc: "The threads of each core."}),
		bind("PIN_POLICY", spec.Field{
			Name: "pinPolicy", Enum: []string{"none", "thread", "core", "shared"}, Doc: "What each virtual CPU is pinned to on the host.",
		}).storedAs("NONE", "THREAD", "CORE", "SHARED"),
		bind("NODE_AFFINITY", spec.Field{Name: "nodeAffinity", Type: spec.Int, Doc: "The host's NUMA node for a VM that is not pinned."}),
		bind("HUGEPAGE_SIZE", spec.Field{Name: "hugepageSize", Type: spec.Size, Doc: "The size of the huge pages that back its memory."}),
	}}
	backupSection = section{name: "backup", vector: "BACKUP_CONFIG", doc: "How it is backed up. It starts no backup: see scheduledActions.", bound: bindings{
		bind("MODE", spec.Field{Name: "mode", Enum: []string{"full", "increment"}, Doc: "Whether each backup has all the data."}).storedAs("FULL", "INCREMENT"),
		bind("INCREMENT_MODE", spec.Field{
			Name: "incrementMode", Enum: []string{"cbt", "snapshot"}, Doc: "With the mode increment: how changed blocks are found.",
		}).storedAs("CBT", "SNAPSHOT"),
		bind("KEEP_LAST", spec.Field{Name: "keepLast", Type: spec.Int, Normalize: kit.Between(0, 1<<31-1), Doc: "The number of backups to keep; 0 keeps all."}),
		bind("BACKUP_VOLATILE", spec.Field{Name: "volatileDisks", Type: spec.Bool, Doc: "Whether disks without an image are backed up too."}),
		bind("FS_FREEZE", spec.Field{
			Name: "freeze", Enum: []string{"none", "agent", "suspend"}, Doc: "How the guest's file systems are kept still.",
		}).storedAs("NONE", "AGENT", "SUSPEND"),
	}}
	hardwareSections = []section{roleSection, topologySection, backupSection}

	numaNodeFields = bindings{
		bind("TOTAL_CPUS", spec.Field{Name: "vcpus", Type: spec.Int, Doc: "Its share of the VM's vcpus."}),
		bind("MEMORY", spec.Field{Name: "memory", Type: spec.Size, Doc: "Its share of the VM's memory."}),
	}
	numaNode = newVectorType("NUMA_NODE", numaNodeFields, 0, "")

	aliasFields = bindings{
		bind("PARENT", spec.Field{Name: "nic", Equal: sameNICName, Doc: "The name of the NIC that gets the address."}),
		nicNetwork, nicAddress,
	}
	pciIDs = bindings{
		bind("VENDOR", spec.Field{Name: "vendor", Normalize: kit.Text(normalizePCIID), Doc: "The vendor's ID in hexadecimal, such as 10de."}),
		bind("DEVICE", spec.Field{Name: "device", Normalize: kit.Text(normalizePCIID), Doc: "The device's ID."}),
		bind("CLASS", spec.Field{Name: "class", Normalize: kit.Text(normalizePCIID), Doc: "The ID of its class, such as 0302."}),
	}
	pciIDPattern = regexp.MustCompile(`^[0-9a-f]{1,4}$`)
)

const numaNodesDoc = "The NUMA nodes of a pinned VM, if they are not to be one of equal size for each socket."

func pciFields(addressFlags spec.Flags) bindings {
	address := spec.Field{Name: "address", Flags: addressFlags, Doc: "The device's address on the host, such as 3b:00.0, in place of those IDs."}
	return append(append(bindings{}, pciIDs...), bind("SHORT_ADDRESS", address))
}

// normalizePCIID writes an ID as a host reports it.
func normalizePCIID(text string) (string, error) {
	id := strings.TrimPrefix(strings.ToLower(text), "0x")
	if !pciIDPattern.MatchString(id) {
		return "", errors.New("must be up to four hexadecimal digits, such as 10de")
	}
	return strings.Repeat("0", 4-len(id)) + id, nil
}

func patchSections(p *patch, values spec.Values) error {
	for _, s := range hardwareSections {
		if err := s.patch(p, values); err != nil {
			return err
		}
	}
	dropGroupName(p, values)
	return nil
}

// changed returns copies of the bindings, each after a change.
func (bs bindings) changed(change func(*binding)) bindings {
	copies := append(bindings{}, bs...)
	for i := range copies {
		change(&copies[i])
	}
	return copies
}

// clearable lets null remove numbers and switches, as it does text. A template can do without any of them.
func (bs bindings) clearable() bindings {
	return bs.changed(func(b *binding) {
		if b.Type != spec.Text && b.Type != spec.Reference {
			b.Flags |= spec.Nullable
		}
	})
}
