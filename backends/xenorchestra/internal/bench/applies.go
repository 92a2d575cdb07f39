package main

import (
	"fmt"

	"github.com/invctl/invctl/backends/internal/bench"
)

var applies = []bench.Apply{
	{Work: "Creating %s users", Documents: func(size int) []string {
		return []string{fmt.Sprintf(`{apiVersion: xenorchestra/v1, kind: User, forEach: 1..%d, metadata: {name: "user-${each}"},
  spec: {password: {env: BENCH_PASSWORD}}}`, size)}
	}},
	{Work: "Adding %s users to one group", Documents: func(size int) []string {
		return []string{fmt.Sprintf(`{apiVersion: xenorchestra/v1, kind: Group, metadata: {name: staff}, spec: {users: %s}}`, bench.Names("user-", 1, size))}
	}},
	{Work: "Adding %s users to groups of five", Documents: func(size int) []string {
		return bench.SmallGroups(`{apiVersion: xenorchestra/v1, kind: Group, metadata: {name: team-%d}, spec: {users: %s}}`, "user-", size)
	}},
	{Work: "Creating %s ACLs", Documents: func(size int) []string {
		return []string{fmt.Sprintf(`{apiVersion: xenorchestra/v1, kind: ACL, forEach: 1..%d, metadata: {name: "acl-${each}"},
  spec: {subject: "User/user-${each}", object: Pool/lab, action: viewer}}`, size)}
	}},
	{Work: "Creating %s VMs", Documents: func(size int) []string {
		return []string{fmt.Sprintf(`{apiVersion: xenorchestra/v1, kind: VirtualMachine, forEach: 1..%d, metadata: {name: "vm-${each}"},
  spec: {pool: lab, template: Ubuntu 24.04, powerState: halted, nics: [{slot: 0, network: Management}]}}`, size)}
	}},
}
