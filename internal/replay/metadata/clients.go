package metadata

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"kseg/decode/schema"
)

// ACL is an access rule, in Kafka's upper-case names.
type ACL struct {
	ResourceType, Resource, PatternType, Principal, Host, Operation, Permission string
}

func (a ACL) fields() []string {
	return []string{a.ResourceType, a.Resource, a.PatternType, a.Principal, a.Host, a.Operation, a.Permission}
}

// ACLs lists the rules by resource and principal.
func (m *Image) ACLs() []ACL {
	return slices.SortedFunc(maps.Values(m.acls), func(a, b ACL) int { return slices.Compare(a.fields(), b.fields()) })
}

// enumName picks from names, which are Kafka's for 0, 1, and so on.
func enumName(v *schema.Value, names ...string) string {
	if v.Int > 0 && v.Int < int64(len(names)) {
		return names[v.Int]
	}
	return "UNKNOWN(" + strconv.FormatInt(v.Int, 10) + ")"
}

func (d *delta) addACL(r *schema.Value) {
	acl := ACL{
		Resource: textOf(r, "resourceName"), Principal: textOf(r, "principal"), Host: textOf(r, "host"),
		ResourceType: enumName(r.Field("resourceType"), "", "ANY", "TOPIC", "GROUP", "CLUSTER", "TRANSACTIONAL_ID", "DELEGATION_TOKEN", "USER"),
		PatternType:  enumName(r.Field("patternType"), "", "ANY", "MATCH", "LITERAL", "PREFIXED"),
		Permission:   enumName(r.Field("permissionType"), "", "ANY", "DENY", "ALLOW"),
		Operation: enumName(r.Field("operation"), "", "ANY", "ALL", "READ", "WRITE", "CREATE", "DELETE", "ALTER", "DESCRIBE", "CLUSTER_ACTION",
			"DESCRIBE_CONFIGS", "ALTER_CONFIGS", "IDEMPOTENT_WRITE", "CREATE_TOKENS", "DESCRIBE_TOKENS", "TWO_PHASE_COMMIT"),
	}
	d.acls[idOf(r.Field("id"))] = acl
	if d.hasListener() {
		d.noteChange(Subject{Kind: ACLSubject, Name: acl.Principal}, "added", None(), acl.value())
	}
}

func (d *delta) removeACL(r *schema.Value) {
	id := idOf(r.Field("id"))
	if acl, known := d.acls[id]; known {
		d.noteChange(Subject{Kind: ACLSubject, Name: acl.Principal}, "removed", acl.value(), None())
		delete(d.acls, id)
	} else if d.nextSnapshot != nil {
		d.noteChange(Subject{Kind: ACLSubject, Name: id.String()}, "removed", Unknown(), None())
	} else {
		d.contradiction = "it removes an ACL that is not known"
	}
}

// value describes the rule in one line, for a Change.
func (a ACL) value() Value {
	return Text(strings.Join([]string{a.Permission, a.Operation, "on", a.ResourceType, a.PatternType, a.Resource, "from", a.Host}, " "))
}

// DefaultEntity names the user, client or address of a default quota.
const DefaultEntity = "<default>"

// Entity is whom a quota is for. A part that it lacks is None.
type Entity struct{ User, ClientID, IP Value }

func (e Entity) String() string {
	var parts []string
	for i, part := range [...]Value{e.User, e.ClientID, e.IP} {
		if part.Kind == TextValue {
			parts = append(parts, [...]string{"user=", "client-id=", "ip="}[i]+part.Text)
		}
	}
	return strings.Join(parts, ",")
}

type quotaKey struct {
	entity Entity
	name   string
}

// Quota is one limit on a client.
type Quota struct {
	Entity Entity
	Name   string
	Value  float64
}

// ValueText is the value in full, without an exponent.
func (q Quota) ValueText() string { return strconv.FormatFloat(q.Value, 'f', -1, 64) }

// Quotas lists the quotas by entity and name.
func (m *Image) Quotas() []Quota {
	return slices.SortedFunc(maps.Values(m.quotas), func(a, b Quota) int {
		return cmp.Or(strings.Compare(a.Entity.String(), b.Entity.String()), strings.Compare(a.Name, b.Name))
	})
}

func (d *delta) setQuota(r *schema.Value) {
	key := quotaKey{name: textOf(r, "key")}
	for _, item := range r.Field("entity").Items {
		name := Text(DefaultEntity)
		if given := item.Field("entityName"); given.Kind == schema.String {
			name = Text(string(given.Bytes))
		}
		switch textOf(&item, "entityType") {
		case "user":
			key.entity.User = name
		case "client-id":
			key.entity.ClientID = name
		case "ip":
			key.entity.IP = name
		}
	}
	from, to := d.missingValue(), None()
	if old, set := d.quotas[key]; set {
		from = Text(old.ValueText())
	}
	if delete(d.quotas, key); r.Field("remove").Int == 0 {
		d.quotas[key] = Quota{key.entity, key.name, math.Float64frombits(uint64(r.Field("value").Int))}
		to = Text(d.quotas[key].ValueText())
	}
	d.noteChange(Subject{Kind: QuotaSubject, Name: key.entity.String()}, key.name, from, to)
}

type credentialKey struct{ user, mechanism string }

// User is a SCRAM credential, without its salt and keys.
type User struct {
	Name, Mechanism string
	Iterations      int32
}

// Users lists the SCRAM credentials by user and mechanism.
func (m *Image) Users() []User {
	return slices.SortedFunc(maps.Values(m.users), func(a, b User) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Mechanism, b.Mechanism))
	})
}

func (d *delta) setCredential(r *schema.Value, remove bool) {
	key := credentialKey{textOf(r, "name"), enumName(r.Field("mechanism"), "", "SCRAM-SHA-256", "SCRAM-SHA-512")}
	from, to := d.missingValue(), None()
	if _, set := d.users[key]; set {
		from = Hidden()
	}
	if delete(d.users, key); !remove {
		d.users[key], to = User{key.user, key.mechanism, int32(r.Field("iterations").Int)}, Hidden()
	}
	d.noteChange(Subject{Kind: UserSubject, Name: key.user}, key.mechanism, from, to)
}
