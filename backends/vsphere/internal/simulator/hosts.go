package simulator

import (
	"slices"
	"strings"

	"github.com/google/uuid"
	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/simulator/esx"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// anyThumbprint is what a host shows of its certificate unless a test has set another.
const anyThumbprint = "00:11:22:33:44:55:66:77:88:99:AA:BB:CC:DD:EE:FF:00:11:22:33"

func (v *vcenter) handleHosts() {
	returning(v, func(c *call, cluster *mo.ClusterComputeResource, request *types.AddHost_Task) (reference, error) {
		if err := c.checkNewHost(request.Spec); err != nil {
			return reference{}, err
		}
		return c.addHost(cluster.Self, request.Spec, request.AsConnected), nil
	})
	returning(v, (*call).addStandaloneHost)
	handle(v, func(c *call, cluster *mo.ClusterComputeResource, request *types.MoveInto_Task) error {
		return c.moveIntoCluster(cluster, request.Host...)
	})
	handle(v, func(c *call, cluster *mo.ClusterComputeResource, request *types.MoveHostInto_Task) error {
		return c.moveIntoCluster(cluster, request.Host)
	})
	handle(v, (*call).updateHostUser)
	handle(v, (*call).enterMaintenance)
	handle(v, func(_ *call, host *mo.HostSystem, _ *types.ExitMaintenanceMode_Task) error {
		if !host.Runtime.InMaintenanceMode {
			return invalidState("the host is not in maintenance mode")
		}
		host.Runtime.InMaintenanceMode = false
		return nil
	})
}

func isAvailable(host *mo.HostSystem) bool {
	return !host.Runtime.InMaintenanceMode && host.Runtime.ConnectionState == types.HostSystemConnectionStateConnected
}

func (v *vcenter) checkNewHost(spec types.HostConnectSpec) error {
	if spec.HostName == "" {
		return refuse(&types.NoHost{}, "Cannot contact the specified host.")
	}
	for _, other := range v.registry.All("HostSystem") {
		if strings.EqualFold(other.Entity().Name, spec.HostName) {
			return refuse(&types.DuplicateName{Name: spec.HostName, Object: other.Reference()}, "The name '%s' already exists.", spec.HostName)
		}
	}
	login, known := v.esxi[spec.HostName]
	if !known {
		login = HostLogin{spec.UserName, spec.Password, anyThumbprint}
	}
	if spec.SslThumbprint == "" && spec.SslCertificate == "" || known && !strings.EqualFold(spec.SslThumbprint, login.Thumbprint) {
		return refuse(&types.SSLVerifyFault{SelfSigned: true, Thumbprint: login.Thumbprint}, "Authenticity of the host's SSL certificate is not verified.")
	}
	if spec.UserName == "" || spec.Password == "" || spec.UserName != login.Username || spec.Password != login.Password {
		return refuse(&types.InvalidLogin{}, "Cannot complete login due to an incorrect user name or password.")
	}
	return nil
}

// addHost brings a host that has the standard network "VM Network" and no datastore.
func (v *vcenter) addHost(compute reference, spec types.HostConnectSpec, connected bool) reference {
	host := &vcsim.HostSystem{}
	host.Summary, host.Runtime = deepCopy(esx.HostSystem.Summary), deepCopy(esx.HostSystem.Runtime)
	host.Config, host.Hardware, host.Capability = new(*esx.HostSystem.Config), esx.HostHardwareInfo, esx.HostCapability // only ever read
	v.add(compute, host, spec.HostName)
	host.Summary.Host, host.Summary.Runtime, host.Summary.Hardware.Uuid, host.Config.Host = &host.Self, &host.Runtime, uuid.NewString(), host.Self
	host.Summary.Config.Name, host.Summary.Config.SslThumbprint = spec.HostName, spec.SslThumbprint
	if !connected {
		host.Runtime.ConnectionState = types.HostSystemConnectionStateDisconnected
	}
	host.ConfigManager.DatastoreSystem = new(v.registry.Put(&vcsim.HostDatastoreSystem{Host: &host.HostSystem}).Reference())
	host.ConfigManager.AccountManager = new(v.registry.Put(&vcsim.HostLocalAccountManager{}).Reference())
	v.esxi[spec.HostName] = HostLogin{spec.UserName, spec.Password, spec.SslThumbprint}
	v.equipNetwork(&host.HostSystem)
	dc := v.datacenterOf(compute)
	v.connectHosts(dc, "VM Network", &host.HostSystem)
	v.reindex(dc)
	return host.Self
}

// updateHostUser changes the password that the host demands of whoever adds it next.
func (c *call) updateHostUser(manager *mo.HostLocalAccountManager, request *types.UpdateUser) error {
	account := request.User.GetHostAccountSpec()
	for _, entity := range c.registry.All("HostSystem") {
		host := as[mo.HostSystem](entity)
		if own, login := host.ConfigManager.AccountManager, c.esxi[host.Name]; own != nil && *own == manager.Self && account.Id == login.Username {
			login.Password = account.Password
			c.esxi[host.Name] = login
			return nil
		}
	}
	return refuse(&types.UserNotFound{Principal: account.Id}, "The user or group named '%s' does not exist.", account.Id)
}

// connectHosts gives hosts a standard network, which appears in the datacenter with the first of them.
func (v *vcenter) connectHosts(dc *mo.Datacenter, name string, hosts ...*mo.HostSystem) reference {
	networks := all[mo.Network](v, dc.Network)
	index := slices.IndexFunc(networks, func(other *mo.Network) bool { return other.Self.Type == "Network" && other.Name == escape(name) })
	network := &mo.Network{}
	if index >= 0 {
		network = networks[index]
	} else {
		v.add(dc.NetworkFolder, network, escape(name))
	}
	for _, host := range hosts {
		network.Host = with(network.Host, host.Self)
	}
	return network.Self
}

func (v *vcenter) addComputeResource(folder *mo.Folder, hostName string) (*mo.ComputeResource, error) {
	name, err := v.nameInFolder(folder, "ComputeResource", hostName)
	if err != nil {
		return nil, err
	}
	compute := &mo.ComputeResource{Summary: &types.ComputeResourceSummary{}, ConfigurationEx: &types.ComputeResourceConfigInfo{VmSwapPlacement: "vmDirectory"}}
	v.add(folder.Self, compute, name)
	v.equip(compute)
	return compute, nil
}

// addStandaloneHost returns the compute resource, not the host.
func (c *call) addStandaloneHost(folder *mo.Folder, request *types.AddStandaloneHost_Task) (reference, error) {
	if err := c.checkNewHost(request.Spec); err != nil {
		return reference{}, err
	}
	compute, err := c.addComputeResource(folder, request.Spec.HostName)
	if err != nil {
		return reference{}, err
	}
	c.addHost(compute.Self, request.Spec, request.AddConnected)
	return compute.Self, nil
}

func checkMayLeaveCluster(host *mo.HostSystem) error {
	if host.Parent.Type == "ClusterComputeResource" && !host.Runtime.InMaintenanceMode {
		return invalidState("a host leaves its cluster only in maintenance mode")
	}
	return nil
}

func (v *vcenter) moveIntoCluster(cluster *mo.ClusterComputeResource, hosts ...reference) error {
	return eachInTurn(v, hosts, func(host *mo.HostSystem) error {
		if *host.Parent == cluster.Self {
			return invalidArgument("host: " + host.Name + " is in this cluster already")
		}
		if v.datacenterOf(host.Self) != v.datacenterOf(cluster.Self) {
			return notSupported(host.Name + " cannot move to another datacenter")
		}
		err := checkMayLeaveCluster(host)
		if err == nil {
			v.transferHost(host, &cluster.ComputeResource)
		}
		return err
	})
}

func (v *vcenter) makeStandalone(host *mo.HostSystem, folder *mo.Folder) error {
	if host.Parent.Type == "ComputeResource" {
		return notSupported("a standalone host moves with its compute resource")
	}
	if err := checkMayLeaveCluster(host); err != nil {
		return err
	}
	compute, err := v.addComputeResource(folder, host.Name)
	if err == nil {
		v.transferHost(host, compute)
	}
	return err
}

// transferHost takes a host's VMs along, into the root pool of its new compute resource.
func (v *vcenter) transferHost(host *mo.HostSystem, target *mo.ComputeResource) {
	source := *host.Parent
	for _, member := range append(slices.Clone(host.Vm), host.Self) {
		v.leaveGroups(source, member)
	}
	v.setParent(&host.ManagedEntity, &target.Self)
	for _, vm := range all[mo.VirtualMachine](v, host.Vm) {
		if !vm.Config.Template {
			v.move(vm, get[mo.ResourcePool](v, *target.ResourcePool), nil)
		}
	}
	if source.Type == "ComputeResource" {
		v.evict(source)
	}
	v.reindex(v.datacenterOf(host.Self))
}

// enterMaintenance waits for the running VMs to leave, for ever unless it has a timeout; that is taken to have passed.
func (c *call) enterMaintenance(host *mo.HostSystem, request *types.EnterMaintenanceMode_Task) error {
	if !isAvailable(host) {
		return invalidState("the host is in maintenance mode already, or disconnected")
	}
	blocked := false
	for _, vm := range all[mo.VirtualMachine](c.vcenter, host.Vm) {
		running := vm.Runtime.PowerState == poweredOn
		if running || isTrue(request.EvacuatePoweredOffVms) && !vm.Config.Template {
			blocked = !c.migrateAway(vm) && running || blocked
		}
	}
	switch {
	case blocked && request.Timeout > 0:
		return refuse(&types.Timedout{}, "Operation timed out: virtual machines still run on %s.", host.Name)
	case blocked:
		return errNotYet
	}
	host.Runtime.InMaintenanceMode = true
	return nil
}

// migrateAway has fully automated DRS find a VM another host, and says whether it did.
func (v *vcenter) migrateAway(vm *mo.VirtualMachine) bool {
	compute := v.computeOf(vm)
	config := v.clusterConfig(compute)
	if config == nil || !isTrue(config.DrsConfig.Enabled) || config.DrsConfig.DefaultVmBehavior != types.DrsBehaviorFullyAutomated {
		return false
	}
	d := v.draftOf(vm)
	for _, host := range all[mo.HostSystem](v, get[mo.ComputeResource](v, compute).Host) {
		if host.Self != *vm.Runtime.Host && isAvailable(host) && d.checkAccess(host) == nil {
			v.move(vm, get[mo.ResourcePool](v, *vm.ResourcePool), host)
			return true
		}
	}
	return false
}
