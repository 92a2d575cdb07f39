package api

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/nfc"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/progress"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
)

// progressPause is far below the minutes after which vCenter ends a lease that it hears nothing of.
const progressPause = 2 * time.Second

// Refusal is the error for a fault that came inside an answer.
func Refusal(what string, f types.LocalizedMethodFault) error {
	return refusal(what, f.LocalizedMessage, f.Fault)
}

// upload is one import, under its lease.
type upload struct {
	*Client
	lease  *nfc.Lease
	hosts  *soap.Client // for the ESXi host, which takes the files itself
	pack   *Package
	report func(waitingFor string)
}

// Import makes a VM and uploads its files. If that fails, vCenter removes the VM. report may be nil.
func (c *Client) Import(ctx context.Context, request *types.ImportVApp, pack *Package, files []types.OvfFileItem, report func(waitingFor string)) (moRef, error) {
	for _, file := range files {
		if err := checkInside(file.Path); err != nil {
			return moRef{}, err
		}
	}
	answer, err := methods.ImportVApp(ctx, c, request)
	if err != nil {
		return moRef{}, err
	}
	// No deadline suits a whole disk. The host is trusted as the site says, or by the thumbprint that vCenter gives.
	trust := c.settings.transport.TLSClientConfig
	hosts := soap.NewClient(c.settings.url, trust.InsecureSkipVerify && trust.VerifyConnection == nil)
	hosts.DefaultTransport().TLSClientConfig.RootCAs = trust.RootCAs
	defer hosts.CloseIdleConnections()
	u := &upload{c, nfc.NewLease(&vim25.Client{Client: hosts, RoundTripper: c}, answer.Returnval), hosts, pack, report}
	vm, err := u.run(ctx, files)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		_ = u.lease.Abort(ctx, nil) // a lease that cannot be ended runs out
	}
	return vm, err
}

func (u *upload) run(ctx context.Context, files []types.OvfFileItem) (moRef, error) {
	var info types.HttpNfcLeaseInfo
	err := kit.Poll{Outage: longestOutage}.Until(ctx, func() (string, error) {
		lease, err := u.FetchOne(ctx, u.lease.Reference(), "state", "info", "error")
		if err != nil {
			return "", err
		}
		info = Prop[types.HttpNfcLeaseInfo](lease, "info")
		switch Prop[types.HttpNfcLeaseState](lease, "state") {
		case types.HttpNfcLeaseStateInitializing:
			return "vCenter to make the VM", nil
		case types.HttpNfcLeaseStateReady:
			return "", nil
		default:
			return "", Refusal("ImportVApp", Prop[types.LocalizedMethodFault](lease, "error"))
		}
	})
	if err != nil {
		return moRef{}, err
	}
	for i, file := range files {
		at := slices.IndexFunc(info.DeviceUrl, func(device types.HttpNfcLeaseDeviceUrl) bool { return device.ImportKey == file.DeviceId })
		if at < 0 {
			return moRef{}, fmt.Errorf("vCenter has no place for the OVF's file %s", file.Path)
		}
		if err := u.send(ctx, file, info.DeviceUrl[at], i, len(files)); err != nil {
			return moRef{}, fmt.Errorf("upload %s: %w", file.Path, err)
		}
	}
	return info.Entity, u.lease.Complete(ctx)
}

// send uploads the nth of some files, and meanwhile tells the user and vCenter how far it is.
func (u *upload) send(ctx context.Context, file types.OvfFileItem, device types.HttpNfcLeaseDeviceUrl, nth, files int) error {
	address, err := u.hosts.ParseURL(device.Url)
	if err != nil {
		return err
	}
	u.hosts.SetThumbprint(address.Host, device.SslThumbprint)
	contents, size, err := u.pack.archive.Open(file.Path)
	if err != nil {
		return err
	}
	defer func() { _ = contents.Close() }()

	var percent atomic.Int32
	ended, start := make(chan error, 1), time.Now()
	go func() {
		ended <- u.lease.Upload(ctx, nfc.NewFileItem(address, file), contents, soap.Upload{ContentLength: size, Progress: percentInto(&percent)})
	}()
	for tick := time.Tick(progressPause); ; {
		if u.report != nil {
			u.report(fmt.Sprintf("the upload of %s, file %d of %d: %d%%", file.Path, nth+1, files, percent.Load()))
		}
		select {
		case err := <-ended:
			u.log(backends.Request{Method: "upload", Target: file.Path, Write: true, Duration: time.Since(start), Failed: err != nil})
			return err
		case <-tick:
			_ = u.lease.Progress(ctx, (int32(nth)*100+percent.Load())/int32(files)) // the upload fails too if the lease has gone
		}
	}
}

func percentInto(percent *atomic.Int32) progress.SinkFunc {
	return func() chan<- progress.Report {
		reports := make(chan progress.Report)
		go func() {
			for report := range reports {
				percent.Store(int32(min(max(report.Percentage(), 0), 100)))
			}
		}()
		return reports
	}
}
