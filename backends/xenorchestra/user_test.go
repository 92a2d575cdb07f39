package xenorchestra_test

import (
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

func TestADirectoryUsersPasswordIsNotRotated(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.byHand("user.create", simulator.Params{"email": "ann", "password": "unused"})
	l.patch(id, simulator.Params{"authProviders": simulator.Params{"ldap": simulator.Params{"id": "uid=ann"}}})
	l.refuses("change the password there", converge, document("User", "ann", "password: {env: PASSWORD, version: 1}"))
}
