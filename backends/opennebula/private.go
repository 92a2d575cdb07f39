package opennebula

import "regexp"

// Whatever a guest is handed or can write is private, unless its key is listed here.
var (
	harmlessContext = keys(`NETWORK NETCFG_TYPE SSH_PUBLIC_KEY SET_HOSTNAME DNS_HOSTNAME EC2_HOSTNAME USERNAME TIMEZONE TOKEN REPORT_READY
		GROW_ROOTFS GROW_FS IGNORE_SWAP FILES FILES_DS INIT_SCRIPTS USERDATA_ENCODING (ETH|PCI)\d+_\w+ DISK_ID TARGET VMID ONEGATE_ENDPOINT`)
	// The user attributes of a VM hold its user inputs, and OneGate lets the guest read and write them. A template's become its VMs'.
	harmlessAttributes = keys(`LABELS LOGO HYPERVISOR SCHED_\w+ INPUTS_ORDER HOT_RESIZE SUNSTONE \w+_COST VROUTER AS_[UG]ID
		FEATURES INPUT VIDEO CPU_MODEL TOPOLOGY NUMA_NODE PCI TPM NIC_DEFAULT NIC_ALIAS VMGROUP BACKUP_CONFIG EMULATOR SUBMIT_ON_HOLD
		MEMORY_(MAX|SLOTS|RESIZE_MODE) VCPU_MAX TM_MAD_SYSTEM GRAPHICS RAW/(TYPE|VALIDATE)
		OS/(ARCH|MACHINE|BOOT|BOOTLOADER|ROOT|SD_DISK_BUS|UUID|FIRMWARE\w*|(KERNEL|INITRD)(_DS\w*)?)`)
)

func guestKeysBut(harmless *regexp.Regexp) func(string) bool {
	return func(key string) bool { return !harmless.MatchString(key) }
}
