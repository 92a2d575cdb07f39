package main

import (
	"errors"
	"fmt"

	"github.com/invctl/invctl/backends/internal/bench"
)

// fromComponent has three expressions for each VM.
const fromComponent = `apiVersion: invctl/v1
kind: Component
metadata: {name: server}
let:
  address: ${cidrhost("10.0.0.0/16", 10 + param.index)}
  cpus: '${param.index %% 10 == 0 ? 4 : 2}'
  folder: ${format("rack-%%02d", param.index %% 50)}
spec:
  required: [index]
  documents:
    - apiVersion: vsphere/v1
      kind: VirtualMachine
      metadata: {name: "${param.name}"}
      spec:
        datacenter: DC0
        folder: ${let.folder}
        cluster: DC0_C0
        cpus: ${let.cpus}
        memory: 1GiB
        note: at ${let.address}
        disks: [{slot: "scsi0:0", size: 1GiB}]
        nics: [{slot: 0, network: DC0_DVPG0}]
---
apiVersion: invctl/v1
kind: Use
forEach: 1..%d
metadata: {name: "vm-${each}"}
spec: {component: server, params: {index: "${each}"}}`

// component validates documents that one component makes, and the same ones as invctl render writes them out.
func component(b *bench.Bench) error {
	documents := b.Size(10_000)
	computed, err := b.File("component.yaml", fmt.Sprintf(fromComponent, documents))
	if err != nil {
		return err
	}
	text, _, err := b.Run(bench.Site{}, "invctl", "render", "-f", computed)
	written, failure := b.File("written.yaml", text)
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	medians, err := b.Medians(b.Command(bench.Site{}, "invctl", "validate", "-f", written), b.Command(bench.Site{}, "invctl", "validate", "-f", computed))
	if err != nil {
		return err
	}
	title := fmt.Sprintf("`invctl validate` of %s documents", bench.Count(documents))
	b.Row(title+", written out", medians[0])
	b.Row(title+" from one component", medians[1])
	b.Target("Documents from one component: CPU over the same written out", bench.Ratio(medians[1].CPU, medians[0].CPU), 2, "%.2f×")
	return nil
}
