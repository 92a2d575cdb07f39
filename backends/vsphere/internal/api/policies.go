package api

import (
	"context"
	"net/http"
	"time"

	"github.com/vmware/govmomi/pbm"
	"github.com/vmware/govmomi/pbm/methods"
	"github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/vim25/soap"

	"github.com/invctl/invctl/backends"
)

// Policies returns govmomi's client for the storage policy service, which is only read, on this client's login.
func (c *Client) Policies(ctx context.Context) (*pbm.Client, error) {
	service := c.soap.NewServiceClient(pbm.Path, pbm.Namespace)
	service.Transport, service.CheckRedirect, service.Cookie = statusKeeper{c.soap.Transport}, c.soap.CheckRedirect, c.soap.SessionCookie
	logged := sender(func(ctx context.Context, request, response soap.HasFault) error {
		method, target := describeRequest(request)
		start := time.Now()
		err := service.RoundTrip(ctx, request, response)
		c.log(backends.Request{Method: method, Target: target, Duration: time.Since(start), Failed: err != nil})
		return classify(method, err)
	})
	content, err := methods.PbmRetrieveServiceContent(ctx, logged, &types.PbmRetrieveServiceContent{This: pbm.ServiceInstance})
	if err != nil {
		return nil, err
	}
	return &pbm.Client{Client: service, ServiceContent: content.Returnval, RoundTripper: logged}, nil
}

// statusKeeper makes an error of a status that govmomi would hide.
type statusKeeper struct{ next http.RoundTripper }

func (k statusKeeper) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := k.next.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK || response.StatusCode == http.StatusInternalServerError {
		return response, err
	}
	_ = response.Body.Close()
	return nil, &statusError{code: response.StatusCode, header: response.Header}
}
