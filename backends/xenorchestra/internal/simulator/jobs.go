package simulator

import "github.com/google/uuid"

// job is a scheduled call of a method, which runs as its user. None runs here.
type job struct {
	ID     string `json:"id"`
	UserID string `json:"userId"`
	Name   string `json:"name,omitempty"`
	Type   string `json:"type"`
	Key    string `json:"key"`
	Method string `json:"method"`
}

var jobMethods = map[string]method{
	"job.create": {
		run: (*world).createJob, invent: inventID,
		params: fields{"job": objectOf(fields{
			"userId": opt(text), "name": opt(text), "timeout": opt(oneOf("number")), "type": text, "key": text, "method": text,
			"paramsVector": opt(objectOf(fields{"type": text, "items": listOf(anyObject)})),
		})},
	},
}

func (w *world) createJob(r request) (any, error) {
	created := &job{ID: uuid.NewString(), UserID: r.user.ID}
	w.stored[created.ID] = created
	return created.ID, setFields(created, r.object("job"), "userId", "name", "type", "key", "method")
}
