package simulator

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

const (
	day              = 24 * time.Hour
	year             = 365*day + 6*time.Hour
	defaultTokenLife = 30 * day
)

// session is who a socket or a token stands for. One opened with a password does not expire.
type session struct {
	userID  string
	expires time.Time
}

var sessionMethods = map[string]method{
	"session.signIn":  {access: anyone, run: (*world).signIn},
	"session.signOut": {access: signedIn, run: done(signOut)},
	"session.getUser": {access: anyone, run: func(_ *world, r request) (any, error) { return r.user, nil }},
	"token.create": {
		access: signedIn, run: (*world).createToken,
		params: fields{"description": opt(text), "expiresIn": opt(oneOf("number", "string")), "client": opt(objectOf(idOnly))},
	},
}

// ended reports whether a session has expired or lost its user.
func (w *world) ended(s session) bool {
	return s.userID != "" && (w.stored[s.userID] == nil || (!s.expires.IsZero() && s.expires.Before(time.Now())))
}

func (w *world) signIn(r request) (any, error) {
	if token, known := w.tokens[r.text("token")]; known && !w.ended(token) {
		*r.session = token
		return w.stored[token.userID], nil
	}
	email := valueOr(r.args, "email", r.text("username"))
	if w.locked[email] {
		return nil, errors.New("too fast authentication tries")
	}
	// No one-time password is ever right here, and a missing one gets the answer of a wrong password.
	if account := w.userByEmail(email); account != nil && account.password == r.text("password") && account.Preferences["otp"] == nil {
		*r.session = session{userID: account.ID}
		return account, nil
	}
	if email != "" {
		w.locked[email] = true
		w.later(lockoutEnd, func() { delete(w.locked, email) })
	}
	return nil, &Error{Code: codeInvalidCredentials, Message: "invalid credentials"}
}

func signOut(_ *world, r request) error {
	*r.session = session{}
	return nil
}

func (w *world) issueToken(userID string, life time.Duration) string {
	token := rand.Text()
	w.tokens[token] = session{userID: userID, expires: time.Now().Add(life)}
	return token
}

func (w *world) createToken(r request) (any, error) {
	life := defaultTokenLife
	if r.has("expiresIn") {
		life = parseDuration(r.args["expiresIn"])
	}
	if life < time.Minute || life > year/2 {
		return nil, fmt.Errorf("invalid expiresIn duration: %v", r.args["expiresIn"])
	}
	return w.issueToken(r.user.ID, life), nil
}

var (
	durationPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:(s)(?:econds?)?|(m)(?:inutes?)?|(h)(?:ours?)?|(d)(?:ays?)?|(w)(?:eeks?)?|(y)(?:ears?)?)$`)
	durationUnits   = []time.Duration{time.Second, time.Minute, time.Hour, day, 7 * day, year}
)

// parseDuration reads milliseconds, or a string such as "2 days". Anything else is zero.
func parseDuration(value any) time.Duration {
	if parts := durationPattern.FindStringSubmatch(as[string](value)); parts != nil {
		count, err := strconv.ParseFloat(parts[1], 64)
		for i, unit := range durationUnits {
			if err == nil && parts[2+i] != "" {
				return time.Duration(count * float64(unit))
			}
		}
	}
	return time.Duration(as[float64](value) * float64(time.Millisecond))
}
