package simulator

const defaultCluster = 0

type cluster struct {
	object
	hosts, datastores, networks idSet
}

func (inv *inventory) installClusters() {
	p := install(inv, &pool[*cluster]{
		kind: kind{api: "cluster", tag: "CLUSTER", noun: "cluster", aclName: "CLUSTER", allocateCode: inv.placementCode()},
		render: func(d *document, cl *cluster) {
			d.fields("ID", cl.id, "NAME", cl.name, "HOSTS", cl.hosts, "DATASTORES", cl.datastores, "VNETS", cl.networks)
			d.template("TEMPLATE", cl.tpl)
		},
		destroy: inv.deleteCluster,
	})
	inv.clusters = p
	p.allocator("n", func(c *call) (any, error) {
		if err := p.admit(c, c.text(0)); err != nil {
			return nil, err
		}
		return p.add(newCluster(c.text(0))), nil
	})
	p.method("addhost", "i", administer, func(c *call, cl *cluster) error { return inv.moveHost(c, cl) })
	// Whichever cluster the call names, the host goes to the default one.
	inv.writer("cluster.delhost", "#i", func(c *call) (any, error) {
		return choose(inv.Version610, defaultCluster, c.number(0)), inv.moveHost(c, p.items[defaultCluster])
	})
	for verb, member := range map[string]bool{"add": true, "del": false} {
		p.method(verb+"datastore", "i", administer, func(c *call, cl *cluster) error {
			ds, err := inv.datastores.open(c, c.number(1), administer)
			if err == nil {
				cl.holdDatastore(ds, member)
			}
			return err
		})
		p.method(verb+"vnet", "i", administer, func(c *call, cl *cluster) error {
			n, err := inv.networks.open(c, c.number(1), administer)
			if err == nil {
				cl.holdNetwork(n, member)
			}
			return err
		})
	}
	p.add(newCluster("default"))
	p.nextID = firstFreeID
}

// placementCode is the code of a refused cluster or host.
func (inv *inventory) placementCode() int { return choose(inv.Version610, codeInternal, codeAllocate) }

func newCluster(name string) *cluster {
	return &cluster{object{name: name, tpl: nothingReserved()}, idSet{}, idSet{}, idSet{}}
}

func nothingReserved() template { return template{"RESERVED_CPU": {{}}, "RESERVED_MEM": {{}}} }

func (cl *cluster) holdDatastore(ds *datastore, member bool) {
	cl.datastores.put(ds.id, member)
	ds.clusters.put(cl.id, member)
}

func (cl *cluster) holdNetwork(n *network, member bool) {
	cl.networks.put(n.id, member)
	n.clusters.put(cl.id, member)
}

// clusterFor reads the cluster parameter of an allocate, where -1 is not "none" but the default cluster.
func (inv *inventory) clusterFor(id int) (*cluster, error) {
	return inv.clusters.get(choose(id == -1, defaultCluster, id))
}

func (inv *inventory) moveHost(c *call, to *cluster) error {
	h, err := inv.hosts.open(c, c.number(1), administer)
	if err != nil {
		return err
	}
	delete(h.cluster.hosts, h.id)
	h.cluster, to.hosts[h.id] = to, true
	return nil
}

func (inv *inventory) deleteCluster(_ *call, cl *cluster) error {
	const notEmpty = "Cluster %d is not empty, it contains %d %s."
	switch p := inv.clusters; {
	case cl.id < firstFreeID:
		return p.notDeleted("System Clusters (ID < 100) cannot be deleted.")
	case len(cl.hosts) > 0:
		return p.notDeleted(notEmpty, cl.id, len(cl.hosts), "hosts")
	case len(cl.datastores) > 0:
		return p.notDeleted(notEmpty, cl.id, len(cl.datastores), "datastores")
	case len(cl.networks) > 0:
		return p.notDeleted(notEmpty, cl.id, len(cl.networks), "vnets")
	}
	inv.clusters.remove(cl)
	inv.dropFromVDCs(vdcClusters, cl.id)
	return nil
}
