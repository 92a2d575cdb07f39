package simulator

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/tap"
)

// front is what every request passes first: the tap, the delay and the faults.
type front struct {
	*Server
	private bool
}

// exchange is one request of either protocol, with the answers that a fault chooses among.
type exchange struct {
	call                  tap.Call
	serve, refuse, ignore func(http.ResponseWriter)
}

func (f front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body)) // govmomi's handlers read it again
	switch {
	case r.URL.Path == vim25.Path && r.Method == http.MethodPost:
		method, err := vcsim.UnmarshalBody(types.TypeFunc(), body)
		if err != nil {
			encodeFault(refuse(&types.InvalidRequest{}, "%v", err)).send(w)
			return
		}
		f.answer(w, r, f.soapExchange(r, method, body))
	case strings.HasPrefix(r.URL.Path, restPrefix):
		f.answer(w, r, f.restExchange(parseRESTCall(r, body)))
	case strings.HasPrefix(r.URL.Path, "/rest/") && f.vcenter != nil:
		f.answer(w, r, f.libraryExchange(r, body))
	case strings.HasPrefix(r.URL.Path, uploadPrefix) && f.vcenter != nil:
		f.answer(w, r, f.uploadExchange(r, body))
	case r.URL.Path == policyPath && f.vcenter != nil:
		f.servePolicies(w, r, body)
	case strings.HasPrefix(r.URL.Path, vim25.Path):
		f.model.Service.ServeMux.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (f front) answer(w http.ResponseWriter, r *http.Request, e exchange) {
	if f.private {
		e.serve(w)
		return
	}
	fault := f.Observe(e.call)
	if f.options.Delay > 0 {
		select {
		case <-time.After(f.options.Delay):
		case <-r.Context().Done(): // the call has arrived, so it is served all the same
		}
	}
	switch {
	case fault == tap.Refuse:
		e.refuse(w)
	case fault.Unserved():
		fault.Answer(w, r)
	case fault.Unanswered():
		e.serve(lostReply{})
		fault.Answer(w, r)
	case fault == tap.Ignore && e.call.Write:
		e.ignore(w)
	default:
		e.serve(w)
	}
}

func (f front) soapExchange(r *http.Request, method *vcsim.Method, body []byte) exchange {
	// pretend gives an outcome without doing the work; a task method reports it through a task.
	pretend := func(w http.ResponseWriter, result any, err error) {
		if isTaskMethod(method.Name) {
			f.locked(func() {
				task := startTask(f.model.Map(), method)
				finishTask(task, result, err)
				result, err = task.Self, nil
			})
		}
		encodeReply(method.Name, result, err).send(w)
	}
	return exchange{
		call: describe(method),
		serve: func(w http.ResponseWriter) {
			if f.vcenter == nil {
				f.serveStock(w, r, method.Name)
				return
			}
			f.vcenter.serve(w, &call{vcenter: f.vcenter, request: r, method: method, body: body, private: f.private})
		},
		refuse: func(w http.ResponseWriter) {
			pretend(w, nil, refuse(&types.SystemError{Reason: "refused"}, "A general system error occurred: %s was refused", method.Name))
		},
		ignore: func(w http.ResponseWriter) { pretend(w, phantomResult(method.Name), nil) },
	}
}

func (f front) restExchange(c *restCall) exchange {
	return exchange{
		call: c.describe(),
		serve: func(w http.ResponseWriter) {
			f.locked(func() {
				if f.vcenter == nil || !f.vcenter.correctTagging(w, c) {
					f.tagging.handler.ServeHTTP(w, c.request)
				}
			})
		},
		refuse: func(w http.ResponseWriter) { restError(w, "error", "%s was refused", c.name()) },
		ignore: c.pretend,
	}
}

// serveStock has a call and its task end before the next call starts, as govmomi's tasks race with each other.
func (s *Server) serveStock(w http.ResponseWriter, r *http.Request, method string) {
	if strings.HasPrefix(method, "WaitForUpdates") { // it may be waiting for the next call
		s.model.Service.ServeSDK(w, r)
		return
	}
	s.locked(func() {
		s.model.Service.ServeSDK(w, r)
		s.stockTasks.wait()
	})
}

// locked runs work while no other call is being served.
func (s *Server) locked(work func()) {
	mutex := &s.stockMutex
	if s.vcenter != nil {
		mutex = &s.vcenter.mutex
	}
	mutex.Lock()
	defer mutex.Unlock()
	work()
}

// phantomResult is what an ignored call returns: for a create, a reference to nothing.
func phantomResult(method string) any {
	kind, creates := map[string]string{
		"CreateFolder": "Folder", "CreateDatacenter": "Datacenter", "CreateClusterEx": "ClusterComputeResource",
		"CreateResourcePool": "ResourcePool", "CreateNasDatastore": "Datastore", "CreateLocalDatastore": "Datastore",
		"CreateVM_Task": "VirtualMachine", "CloneVM_Task": "VirtualMachine", "AddHost_Task": "HostSystem",
		"AddStandaloneHost_Task": "ComputeResource", "CreateDVS_Task": switchType,
		"CreateDVPortgroup_Task": "DistributedVirtualPortgroup",
	}[method]
	if !creates {
		return nil
	}
	return reference{Type: kind, Value: "ignored-0"}
}

// capPages has the stock simulator page as a real vCenter does.
func capPages(size int) func(*vcsim.Context, *vcsim.Method) (mo.Reference, types.BaseMethodFault) {
	return func(_ *vcsim.Context, method *vcsim.Method) (mo.Reference, types.BaseMethodFault) {
		if request, ok := method.Body.(*types.RetrievePropertiesEx); ok {
			request.Options.MaxObjects = int32(pageSize(request.Options.MaxObjects, size))
		}
		return nil, nil
	}
}

type lostReply struct{}

func (lostReply) Header() http.Header         { return http.Header{} }
func (lostReply) Write(p []byte) (int, error) { return len(p), nil }
func (lostReply) WriteHeader(int)             {}
