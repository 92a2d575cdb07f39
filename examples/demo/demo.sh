#!/bin/sh
# A tour of invctl. Run it with make demo, which points it at the embedded vCenter.
set -eu
cd "$(dirname "$0")"

case "${GOVC_URL-}" in
https://127.0.0.1:*) ;;
*)
	echo "This demo applies without asking, so it runs only in the sandbox: use make demo" >&2
	exit 1
	;;
esac

show() {
	printf '\n# %s\n' "$1"
	shift
	printf '$ invctl %s\n' "$*"
	invctl "$@"
}

show "Plan a folder and a VM." plan -f inventory.yaml
show "Apply that." apply -f inventory.yaml --yes
show "Nothing is left to do." plan -f inventory.yaml --detailed-exitcode
show "Rename the folder in place. The VM is not touched." apply -f inventory.yaml --var folder=store --yes
show "Export both as documents." export --backend vsphere --inventory demo Folder/app VirtualMachine/web-1
