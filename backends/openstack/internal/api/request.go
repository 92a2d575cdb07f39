package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// Request is one call to a service.
type Request struct {
	Service      *Service
	Method, Path string
	Body         any // sent as JSON
	Headers      map[string]string
	Microversion string // in place of the service's
}

// Send returns the body of the reply, or an error that has its class.
func (c *Client) Send(ctx context.Context, r Request) ([]byte, error) {
	body, err := c.exchange(ctx, r)
	if err != nil {
		return nil, &serviceError{r.Service, err}
	}
	return body, nil
}

func (c *Client) exchange(ctx context.Context, r Request) ([]byte, error) {
	found, ok := c.services[r.Service]
	if !ok {
		return nil, fmt.Errorf("this site has no %s (no %q service in its catalog)", r.Service.Name, r.Service.types[0])
	}
	client := *found
	client.Microversion = cmp.Or(r.Microversion, client.Microversion)
	response, err := client.Request(ctx, r.Method, client.Endpoint+r.Path, &gophercloud.RequestOpts{
		JSONBody: r.Body, MoreHeaders: r.Headers, KeepResponseBody: true,
		OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent},
	})
	if err != nil {
		return nil, r.classify(err)
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, r.classify(err)
	}
	return body, nil
}

func (r Request) String() string {
	path, _, _ := strings.Cut(r.Path, "?")
	return r.Service.Name + ", " + r.Method + " " + path
}
