#!/bin/sh
# Three failures that people have reported of Terraform providers, and what invctl does in their place.
# Run it with make demo. It exits with 1 if one of them happens.
set -eu
cd "$(dirname "$0")"

for endpoint in "${ONE_XMLRPC-}" "${GOVC_URL-}" "${XOA_URL-}"; do
	case "${INVCTL_SANDBOX-} $endpoint" in
	"1 http://127.0.0.1:"* | "1 https://127.0.0.1:"* | "1 ws://127.0.0.1:"*) ;;
	*)
		echo "This demo applies without asking, so it runs only in the sandbox: use make demo" >&2
		exit 1
		;;
	esac
done

show() {
	printf '\n$ invctl %s\n' "$*"
	invctl "$@" 2>&1
}

# prepare applies a file, and shows the output only if that fails.
prepare() {
	output=$(invctl apply -f "$1" --yes 2>&1) || { echo "$output" >&2 && exit 1; }
}

# expect WHAT WANTED FOUND
expect() {
	if [ "$2" != "$3" ]; then
		printf '\nFAILED: %s. Wanted:\n%s\nFound:\n%s\n' "$1" "$2" "$3" >&2
		exit 1
	fi
	printf '\nChecked: %s.\n' "$1"
}

# ids prints the name and the ID of each object, and fails if there is none.
ids() {
	invctl get "$@" | awk 'NR > 1 { print $2, $3 } END { exit NR < 2 }'
}

echo "=== 1. OpenNebula: a second run does not empty the cluster"
echo "The cluster dev has two hosts and a datastore, but its own document lists only one host. The same file is applied again."
prepare cluster.yaml
show apply -f cluster.yaml --yes --prune
expect "the cluster still has both hosts and the datastore" "images node-a node-b" \
	"$(invctl export opennebula/cluster/dev | awk -F'[][]' '/^  (hosts|datastores):/ { print $2 }' | tr -s ', ' '\n\n' | sort | xargs)"

echo
echo "=== 2. vSphere: a fourth member does not recreate the other three"
echo "The pool has web-b, web-c and web-d. A fourth VM goes at the front of the list, so each of them moves down one place."
prepare pool.yaml
before=$(ids 'vsphere/vm/web-*')
show apply -f pool.yaml --yes --prune --var 'members=[web-a,web-b,web-c,web-d]'
after=$(ids 'vsphere/vm/web-*')
expect "web-a is new, and the other three have the IDs that they had" "web-a
$before" "$(echo "$after" | sed 's/^web-a .*/web-a/')"

echo
echo "=== 3. Xen Orchestra: an upgrade does not replace every VM"
echo "Two VMs were made without an option that applies only at creation, as if by a release that lacked it."
echo "Now the file states that option, and the description changes."
prepare upgrade.yaml
before=$(ids 'xenorchestra/vm/app-*')
show apply -f upgrade.yaml --yes --prune --var destroyDrive=true --var description=second
expect "both VMs have the IDs that they had" "$before" "$(ids 'xenorchestra/vm/app-*')"
expect "both have the new description" 2 "$(invctl export 'xenorchestra/vm/app-*' 2>/dev/null | grep -c '^  description: second$')"

echo
echo "None of the three failures happened. To try it yourself, follow docs/tutorial.md."
