package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Log is the registry that the records of a _schemas topic describe. Apply them all
// before asking it anything.
type Log struct {
	// Incomplete says that records are missing, so that a schema which is not here may yet exist.
	Incomplete bool

	mutex    sync.Mutex
	versions map[versionKey]*version

	// These indexes are built when they are first needed.
	byID     map[int32][]*version
	byGUID   map[GUID]*version
	latest   map[string]*version
	subjects subjects
}

// versionKey has the subject with its context.
type versionKey struct {
	subject string
	number  int32
}

// version is the last record of one key.
type version struct {
	versionKey
	// offset is that of the key's last record, and valueOffset that of its last record with a value.
	offset, valueOffset int64
	id                  int32
	// hardDeleted says that the last record is a tombstone. A soft delete changes nothing here, because the
	// registry still serves the id.
	hardDeleted bool
	// value is the record's value, and schema what it was parsed to when it was first needed.
	value  []byte
	schema *Schema
}

func (v *version) context() string {
	context, _ := splitSubject(v.subject)
	return context
}

// Len is the number of versions that were ever seen.
func (l *Log) Len() int { return len(l.versions) }

// Apply adds one record. The highest offset of a key wins, so replicas may be applied one after another. An
// error says why the record was skipped.
func (l *Log) Apply(offset int64, key, value []byte) error {
	var k struct {
		Keytype, Subject string
		Version          int32
	}
	if json.Unmarshal(key, &k) != nil || k.Keytype == "" {
		return errors.New("its key is not one that a registry writes")
	}
	name := versionKey{joinSubject(splitSubject(k.Subject)), k.Version}
	earlier := l.versions[name]
	if k.Keytype != "SCHEMA" || earlier != nil && earlier.offset >= offset {
		return nil
	}
	if value == nil {
		if earlier != nil {
			earlier.offset, earlier.hardDeleted = offset, true
		}
		return nil
	}
	if len(value) > MaxSchemaBytes {
		return fmt.Errorf("its value exceeds the limit of %d MiB", MaxSchemaBytes>>20)
	}
	var v struct{ ID *int32 }
	if json.Unmarshal(value, &v) != nil || v.ID == nil {
		return errors.New("its value is not JSON with an id")
	}
	if l.versions == nil {
		l.versions = map[versionKey]*version{}
	}
	l.versions[name] = &version{versionKey: name, offset: offset, valueOffset: offset, id: *v.ID, value: slices.Clone(value)}
	return nil
}

// lock locks the mutex, and builds the indexes if they are not built yet.
func (l *Log) lock() {
	l.mutex.Lock()
	if l.byID != nil {
		return
	}
	l.byID, l.latest, l.subjects = map[int32][]*version{}, map[string]*version{}, subjects{}
	for _, v := range l.inOrder() {
		if l.byID[v.id] = append(l.byID[v.id], v); v.hardDeleted {
			continue
		}
		l.subjects.add(v.subject)
		if latest := l.latest[v.subject]; latest == nil || latest.number < v.number {
			l.latest[v.subject] = v
		}
	}
}

// inOrder returns the versions in the order in which they were registered.
func (l *Log) inOrder() []*version {
	return slices.SortedFunc(maps.Values(l.versions), func(a, b *version) int {
		return cmp.Or(cmp.Compare(a.valueOffset, b.valueOffset), cmp.Compare(a.subject, b.subject), cmp.Compare(a.number, b.number))
	})
}

func (l *Log) load(v *version) (*Schema, error) {
	if v.hardDeleted {
		return nil, fmt.Errorf("schema %d was permanently deleted; its text is still at offset %d of _schemas", v.id, v.valueOffset)
	}
	if v.schema == nil {
		var s Schema
		if json.Unmarshal(v.value, &s) != nil {
			return nil, fmt.Errorf("the record of schema %d, at offset %d of _schemas, is not one that a registry writes", v.id, v.offset)
		}
		v.schema = s.withDefaults(v.context())
	}
	return v.schema, nil
}

func (l *Log) notFound(what string) error {
	if l.Incomplete {
		return errors.New(what + " is not in _schemas, which is damaged or incomplete")
	}
	return errors.New(what + " is not in _schemas")
}

// ByID implements Source.
func (l *Log) ByID(id int32, use Use) (*Schema, error) {
	l.lock()
	defer l.mutex.Unlock()
	candidates := l.byID[id]
	if len(candidates) == 0 {
		return nil, l.notFound(fmt.Sprintf("schema %d", id))
	}
	best := slices.MaxFunc(candidates, func(a, b *version) int { return l.rank(a, use) - l.rank(b, use) })
	bestRank := l.rank(best, use)
	// The id stays valid while any subject of that context has it.
	for _, v := range candidates {
		if best.hardDeleted && v.context() == best.context() {
			best = v
		}
	}
	schema, err := l.load(best)
	if err != nil {
		return nil, err
	}
	for _, v := range candidates {
		if v.context() == schema.context || l.rank(v, use) < bestRank {
			continue
		}
		if other, err := l.load(v); err == nil && other.Text != schema.Text {
			return nil, fmt.Errorf("id %d is one schema in the context .%s and another in .%s, and this topic has a subject in neither, or in both",
				id, schema.context, other.context)
		}
	}
	return schema, nil
}

// rank says how well a version with the wanted id matches a topic. Each context has its own ids, and only
// the names of subjects link a topic to a context.
func (l *Log) rank(v *version, use Use) (rank int) {
	context, subject := splitSubject(v.subject)
	inContext := func(side string) bool { return slices.Contains(l.subjects[Use{use.Topic, side}.Subject()], context) }
	// The signs are in order, from the strongest to the weakest.
	for _, sign := range []bool{
		subject == use.Subject() && !v.hardDeleted,
		subject == use.Subject() || inContext("value") || inContext("key"),
		strings.HasPrefix(subject, use.Topic+"-") && strings.Contains(subject[len(use.Topic):], "."),
		context == "",
		!v.hardDeleted,
	} {
		if rank *= 2; sign {
			rank++
		}
	}
	return rank
}

// ByGUID implements Source.
func (l *Log) ByGUID(guid GUID) (*Schema, error) {
	l.lock()
	defer l.mutex.Unlock()
	if l.byGUID == nil {
		l.byGUID = map[GUID]*version{}
		for _, v := range l.inOrder() {
			for _, g := range guidsOf(v.value) {
				if earlier := l.byGUID[g]; earlier == nil || earlier.hardDeleted {
					l.byGUID[g] = v
				}
			}
		}
	}
	if v := l.byGUID[guid]; v != nil {
		return l.load(v)
	}
	return nil, l.notFound("schema " + guid.String())
}

// ByVersion implements Source.
func (l *Log) ByVersion(subject string, number int32) (*Schema, error) {
	l.lock()
	defer l.mutex.Unlock()
	subject = joinSubject(splitSubject(subject))
	v := l.versions[versionKey{subject, number}]
	if number == Latest {
		v = l.latest[subject]
	}
	if v == nil {
		return nil, l.notFound(fmt.Sprintf("version %d of %s", number, subject))
	}
	return l.load(v)
}

// SubjectFor implements Source.
func (l *Log) SubjectFor(use Use) (string, error) {
	l.lock()
	defer l.mutex.Unlock()
	return l.subjects.find(use), nil
}
