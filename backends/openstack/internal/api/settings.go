package api

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
	"github.com/invctl/invctl/spec"
)

// SiteFields are what a site of the Inventory may say.
var SiteFields = []spec.Field{
	{Name: "cloud", Doc: "An entry of clouds.yaml. The other options override it."},
	{Name: "url", Doc: "Keystone's address, such as https://cloud.example.com:5000/v3. The credentials must then be stated here too."},
	{Name: "username", Doc: "The user to log in as."},
	{Name: "password", Type: spec.Password, Doc: "The user's password."},
	{Name: "userDomain", Doc: "The name of the user's domain. Without it, the default domain."},
	{Name: "applicationCredentialId", Doc: "An application credential, in place of user, password and project."},
	{Name: "applicationCredentialSecret", Type: spec.Password, Doc: "The application credential's secret."},
	{Name: "project", Doc: "The name of the project. Nothing outside it is matched or pruned."},
	{Name: "projectId", Doc: "The project's ID, in place of its name."},
	{Name: "projectDomain", Doc: "The name of the project's domain. Without it, the user's."},
	{Name: "region", Doc: "Needed where the catalog has several."},
	{Name: "interface", Enum: []string{"public", "internal", "admin"}, Doc: "Which of the catalog's endpoints to use. Without it, public."},
	{Name: "hasLoadBalancer", Type: spec.Bool, Doc: "Set to false to ignore Octavia, for a user who has no rights there."},
	{Name: "hasOrchestration", Type: spec.Bool, Doc: "Set to false not to ask Heat which objects belong to its stacks."},
	transport.CAFileField,
	transport.InsecureField,
}

// settings say how to log in. The keys are those of clouds.yaml, which are also the OS_* variables in lower case.
type settings map[string]string

var optionKeys = map[string]string{
	"url": "auth_url", "username": "username", "password": "password", "userDomain": "user_domain_name",
	"applicationCredentialId": "application_credential_id", "applicationCredentialSecret": "application_credential_secret",
	"project": "project_name", "projectId": "project_id", "projectDomain": "project_domain_name",
	"region": "region_name", "interface": "interface", "hasLoadBalancer": "has_load_balancer",
	"hasOrchestration": "has_orchestration",
	"caFile":           "cacert", "insecure": "insecure",
}

var environmentKeys = []string{
	"auth_url", "auth_type", "username", "user_id", "password", "token", "trust_id",
	"application_credential_id", "application_credential_name", "application_credential_secret",
	"project_id", "project_name", "tenant_id", "tenant_name", "domain_id", "domain_name", "default_domain",
	"user_domain_id", "user_domain_name", "project_domain_id", "project_domain_name",
	"region_name", "interface", "endpoint_type", "cacert", "cert", "key", "insecure",
}

// displaces lists the settings that would win over, or clash with, one that a site states.
var displaces = map[string][]string{
	"username":                  {"user_id", "token", "auth_type", "application_credential_id", "application_credential_name"},
	"application_credential_id": {"auth_type"},
	"user_domain_name":          {"user_domain_id"},
	"project_name":              {"project_id", "tenant_id"},
	"project_id":                {"project_name", "tenant_name"},
	"project_domain_name":       {"project_domain_id"},
	"insecure":                  {"verify"},
}

// sources finds a site's settings in its options, in clouds.yaml and in the environment, as the openstack client does.
type sources struct {
	options spec.Values
	getenv  func(string) string
	// firstRelease finds only what invctl's first release found, to learn where the same settings used to lead.
	firstRelease bool
}

func siteSettings(site backends.Site) (settings, error) {
	return sources{options: site.Options, getenv: site.Getenv}.settings()
}

func (s sources) settings() (settings, error) {
	config, err := s.base()
	if err != nil {
		return nil, err
	}
	stated := settings{}
	for option, key := range optionKeys {
		if value := s.options[option]; value != nil && value != "" {
			stated[key] = fmt.Sprint(value)
			for _, rival := range displaces[key] {
				delete(config, rival)
			}
		}
	}
	if stated["region_name"] != "" {
		maps.DeleteFunc(config, func(key, _ string) bool { return strings.HasSuffix(key, "_region_name") })
	}
	maps.Copy(config, stated)
	switch name := cmp.Or(s.options.Text("cloud"), s.getenv("OS_CLOUD")); {
	case config["auth_url"] == "" && name != "":
		return nil, fmt.Errorf("the cloud %q has no auth.auth_url, in clouds.yaml or in a profile of clouds-public.yaml", name)
	case config["auth_url"] == "":
		return nil, errors.New("no OpenStack cloud is chosen: set OS_CLOUD or OS_AUTH_URL, or give the site a cloud or a url")
	case !s.firstRelease:
		config["auth_url"] = config.fillIn(config["auth_url"])
	}
	return config, nil
}

// base keeps the environment's credentials with the environment's endpoint.
func (s sources) base() (settings, error) {
	name, url, region := s.options.Text("cloud"), s.options.Text("url"), s.options.Text("region")
	switch {
	case name != "" && url != "":
		return nil, errors.New("a site has a cloud or a url, not both: the credentials in clouds.yaml go only to the address beside them")
	case url != "":
		return settings{}, nil
	case name != "":
		return s.cloud(name, region)
	}
	environment := s.environment()
	if name = s.getenv("OS_CLOUD"); name == "" {
		return environment, nil
	}
	config, err := s.cloud(name, cmp.Or(region, environment["region_name"]))
	if err != nil || (s.firstRelease && environment["auth_url"] != "") {
		return config, err
	}
	if ours, theirs := config.fillIn(config["auth_url"]), environment["auth_url"]; ours != "" && theirs != "" && !sameKeystone(ours, theirs) {
		return nil, fmt.Errorf("OS_AUTH_URL leads to %s, and the cloud %q to %s: unset OS_AUTH_URL or OS_CLOUD", hostOf(theirs), name, hostOf(ours))
	}
	entry := maps.Clone(config)
	for key, value := range environment {
		if slices.Contains(overridingKeys, key) || entry[key] == "" && s.completes(entry, key) {
			config[key] = value
		}
	}
	return config, nil
}

func (s sources) environment() settings {
	keys := slices.Clone(environmentKeys)
	for _, service := range allServices {
		keys = slices.Concat(keys, service.keys("endpoint_override"), service.keys("region_name"), service.keys("interface"), service.switches())
	}
	environment := settings{}
	for _, key := range keys {
		if value := s.getenv("OS_" + strings.ToUpper(key)); value != "" {
			environment[key] = value
		}
	}
	return environment
}

// overridingKeys are the variables that win over the entry that OS_CLOUD names. The others only complete it.
var overridingKeys = []string{"region_name", "interface", "has_load_balancer", "cacert", "cert", "key", "insecure"}

// completes reports whether a variable may supply a key that a cloud's entry lacks. None changes its way of logging in.
func (s sources) completes(config settings, key string) bool {
	switch {
	case s.firstRelease:
		return key == "password"
	case key == "auth_type":
		return false
	case key == "user_id":
		return config["username"] == ""
	case key == "token":
		return strings.HasSuffix(config["auth_type"], "token")
	case key == "application_credential_id", key == "application_credential_name":
		return strings.HasSuffix(config["auth_type"], "applicationcredential")
	case strings.HasPrefix(key, "project_"), strings.HasPrefix(key, "tenant_"):
		// An application credential has its project, and the entry's tenant_name is its project_name.
		other := strings.NewReplacer("project_", "tenant_", "tenant_", "project_").Replace(key)
		return config["application_credential_id"]+config["application_credential_name"] == "" && config[other] == ""
	default:
		return true
	}
}

func sameKeystone(a, b string) bool {
	root := func(address string) string { return strings.TrimSuffix(strings.TrimRight(address, "/"), "/v3") }
	return root(a) == root(b)
}

// hostOf shows an address without any password that it may hold.
func hostOf(address string) string {
	parsed, _, err := transport.ParseURL(address, "")
	if err != nil {
		return "an address that is not valid"
	}
	return parsed.Host + strings.TrimRight(parsed.Path, "/")
}

// fillIn replaces {region_name} and the like in an address.
func (s settings) fillIn(address string) string {
	for _, key := range []string{"region_name", "project_id", "project_name", "interface"} {
		if s[key] != "" {
			address = strings.ReplaceAll(address, "{"+key+"}", s[key])
		}
	}
	return address
}

// first returns the first of the keys that is stated.
func (s settings) first(keys ...string) string {
	for _, key := range keys {
		if s[key] != "" {
			return s[key]
		}
	}
	return ""
}

// is reports whether a setting is stated and has that truth value.
func (s settings) is(key string, want bool) bool {
	text := strings.ToLower(s[key])
	value, err := strconv.ParseBool(cmp.Or(map[string]string{"yes": "true", "no": "false"}[text], text))
	return err == nil && value == want
}

func (s settings) authOptions() (gophercloud.AuthOptions, error) {
	auth := gophercloud.AuthOptions{AllowReauth: true}
	method := strings.TrimPrefix(s["auth_type"], "v3")
	switch {
	case method == "applicationcredential", method == "" && s["application_credential_id"]+s["application_credential_name"] != "":
		auth.ApplicationCredentialID, auth.ApplicationCredentialName = s["application_credential_id"], s["application_credential_name"]
		auth.ApplicationCredentialSecret = s["application_credential_secret"]
		s.setUser(&auth)
		return auth, s.require("application_credential_secret")
	case method == "token", method == "" && s["token"] != "" && s["password"] == "":
		auth.TokenID, auth.AllowReauth, auth.Scope = s["token"], false, s.scope()
		return auth, s.require("token")
	case method == "password", method == "":
		auth.Password, auth.Scope = s["password"], s.scope()
		s.setUser(&auth)
		if auth.UserID == "" {
			return auth, s.require("username", "password")
		}
		return auth, s.require("password")
	default:
		return auth, fmt.Errorf("the auth_type %q is not supported: use a password, an application credential or a token", s["auth_type"])
	}
}

func (s settings) require(keys ...string) error {
	for _, key := range keys {
		if s[key] == "" {
			return fmt.Errorf("the OpenStack login has no %s: state it where the cloud's address is (the site, clouds.yaml, or OS_%s)",
				key, strings.ToUpper(key))
		}
	}
	return nil
}

func (s settings) setUser(auth *gophercloud.AuthOptions) {
	if auth.UserID = s["user_id"]; auth.UserID == "" {
		auth.Username = s["username"]
		auth.DomainID, auth.DomainName = s.domain("user_domain", "domain", "project_domain")
	}
}

func (s settings) scope() *gophercloud.AuthScope {
	scope := &gophercloud.AuthScope{}
	id, name := cmp.Or(s["project_id"], s["tenant_id"]), cmp.Or(s["project_name"], s["tenant_name"])
	switch {
	case s["trust_id"] != "":
		scope.TrustID = s["trust_id"]
	case id != "":
		scope.ProjectID = id
	case name != "":
		scope.ProjectName = name
		scope.DomainID, scope.DomainName = s.domain("project_domain", "domain", "user_domain")
	}
	return scope
}

// domain returns the first of the domains that is stated, by ID or by name: Keystone refuses both together.
func (s settings) domain(prefixes ...string) (id, name string) {
	for _, prefix := range prefixes {
		if id := s[prefix+"_id"]; id != "" {
			return id, ""
		}
		if name := s[prefix+"_name"]; name != "" {
			return "", name
		}
	}
	return cmp.Or(s["default_domain"], "default"), ""
}
