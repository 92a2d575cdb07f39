package simulator

import (
	"fmt"
	"maps"
	"slices"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// sessionState is what belongs to one login. The logins themselves are govmomi's.
type sessionState struct {
	user    types.UserSession
	ended   bool
	objects map[reference]mo.Reference // views, collectors and filters
	pages   map[string]retrieval       // by token
}

// logins lists the open SOAP sessions.
func logins(service *vcsim.Service) []types.UserSession {
	manager := service.Context.Session.Get(service.Context.Map.SessionManager().Self)
	return as[mo.SessionManager](manager).SessionList
}

func (c *call) findSession() *sessionState {
	cookie, err := c.request.Cookie(soap.SessionCookieName)
	if err != nil {
		return nil
	}
	if state, known := c.sessions[cookie.Value]; known {
		return state
	}
	for _, user := range logins(c.service) {
		if user.Key == cookie.Value {
			shared := &collector{}
			shared.Self = c.content().PropertyCollector
			c.sessions[user.Key] = &sessionState{user: user, objects: map[reference]mo.Reference{shared.Self: shared}, pages: map[string]retrieval{}}
		}
	}
	return c.sessions[cookie.Value]
}

func (v *vcenter) dropEndedSessions() {
	open := logins(v.service)
	maps.DeleteFunc(v.sessions, func(key string, state *sessionState) bool {
		state.ended = !slices.ContainsFunc(open, func(user types.UserSession) bool { return user.Key == key })
		return state.ended
	})
}

// object finds what the caller's session owns, or an object in the inventory.
func (c *call) object(ref reference) mo.Reference {
	if c.session == nil {
		return c.lookup(ref)
	}
	if object, owned := c.session.objects[ref]; owned {
		return object
	}
	if ref == *c.content().SessionManager {
		return &mo.SessionManager{Self: ref, CurrentSession: &c.session.user, SessionList: logins(c.service)}
	}
	return c.lookup(ref)
}

// own gives an object, whose reference is *self, to the caller's session.
func (c *call) own(kind string, self *reference, object mo.Reference) reference {
	*self = reference{Type: kind, Value: fmt.Sprintf("session[%d]", c.next())}
	c.session.objects[*self] = object
	return *self
}

// Sessions counts the open SOAP and REST sessions.
func (s *Server) Sessions() (soap, rest int) {
	s.locked(func() { soap, rest = len(s.foreignLogins()), len(s.tagging.logins(s.Tags.SessionID())) })
	return soap, rest
}

// ExpireSessions ends every SOAP and REST session, as half an hour of idleness does.
func (s *Server) ExpireSessions() {
	s.locked(func() {
		s.model.Map().SessionManager().TerminateSession(s.model.Service.Context, &types.TerminateSession{SessionId: s.foreignLogins()})
		s.tagging.endLogins(s.Tags.SessionID())
		if s.vcenter != nil {
			s.vcenter.dropEndedSessions()
			s.vcenter.notify()
		}
	})
}

func (s *Server) foreignLogins() []string {
	var keys []string
	for _, user := range logins(s.model.Service) {
		keys = append(keys, user.Key)
	}
	return without(keys, s.ownLogin)
}
