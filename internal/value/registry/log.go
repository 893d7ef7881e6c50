package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"kseg/internal/kafka"
)

// Log is the registry that the records of a _schemas topic describe. Apply them all
// before asking it anything.
type Log struct {
	// Incomplete says that records are missing, so that a schema which is not here may yet exist.
	Incomplete bool
	// Name is what errors call it, if that is not _schemas.
	Name string

	changes     []change
	schemaCount int
	// compressed is a buffer for Apply.
	compressed []byte

	// These indexes are built when they are first needed. Their lists are in the order of registration.
	mutex     sync.Mutex
	versions  []*version
	byID      map[int32][]*version
	bySubject map[string][]*version
	byGUID    map[GUID]*version
	subjects  subjectContexts
}

// versionKey is a subject, with its context, and a version number.
type versionKey struct {
	subject string
	number  int32
}

// version is a schema that was registered under a subject. A deleted one still decodes its records.
type version struct {
	*change
	// hardDeleted says that it was permanently deleted, cleared or overwritten, so that the registry no longer serves it.
	hardDeleted bool
	// schema is what the record's value was parsed to when it was first needed.
	schema *Schema
}

// context is the registry's context that the subject is in, or "" for the default one.
func (v *version) context() string {
	context, _ := splitSubject(v.subject)
	return context
}

// recordValue decompresses the JSON value of the version's _schemas record.
func (v *version) recordValue() []byte {
	text, _ := decompressor().DecodeAll(v.compressedValue, nil) // Apply has encoded it.
	return text
}

// Len is the number of records with a schema.
func (l *Log) Len() int { return l.schemaCount }

// lockAndIndex locks the mutex, and builds the indexes if they are not built yet.
func (l *Log) lockAndIndex() {
	if l.mutex.Lock(); l.byID == nil {
		l.buildIndexes()
	}
}

func (l *Log) parseSchema(v *version) (*Schema, error) {
	if v.schema == nil {
		s := Schema{offset: v.offset}
		if json.Unmarshal(v.recordValue(), &s) != nil {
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
	return errors.New(what + " is not in " + cmp.Or(l.Name, kafka.SchemasTopic))
}

// ConflictError means that an id has stood for several schemas, and the subjects do not say which a topic uses.
type ConflictError struct {
	ID      int32
	Schemas []*Schema
	// global says that they are Apicurio's, for a content id and for a global id.
	global bool
}

func (e *ConflictError) Error() string {
	if e.global {
		return fmt.Sprintf("Apicurio has one schema with the content id %d (--framing apicurio takes that) and another with that global id", e.ID)
	}
	describe := func(s *Schema) string { return fmt.Sprintf("%s at offset %d", s.Subject, s.offset) }
	return fmt.Sprintf("id %d stands for %d different schemas, such as those of %s and %s", e.ID, len(e.Schemas), describe(e.Schemas[0]), describe(e.Schemas[1]))
}

// ByID implements Source. The error may be a *ConflictError.
func (l *Log) ByID(id int32, use Use) (*Schema, error) {
	l.lockAndIndex()
	defer l.mutex.Unlock()
	if len(l.byID[id]) == 0 {
		return nil, l.notFound(fmt.Sprintf("schema %d", id))
	}
	candidates := slices.Clone(l.byID[id])
	slices.SortStableFunc(candidates, func(a, b *version) int { return l.matchRank(b, use) - l.matchRank(a, use) })
	best := candidates[0]
	for _, v := range candidates {
		if v.context() != best.context() && v.contentHash != best.contentHash && l.matchRank(v, use) == l.matchRank(best, use) {
			return nil, fmt.Errorf("id %d is one schema in the context .%s and another in .%s, and this topic has a subject in neither, or in both",
				id, best.context(), v.context())
		}
	}
	isOwn := func(v *version) bool { return v.subject == joinSubject(best.context(), use.Subject()) }
	candidates = distinctByContent(slices.DeleteFunc(candidates, func(v *version) bool { return v.context() != best.context() || isOwn(best) && !isOwn(v) }))
	schemas := make([]*Schema, len(candidates))
	for i, v := range candidates {
		var err error
		if schemas[i], err = l.parseSchema(v); err != nil {
			return nil, err
		}
	}
	if len(schemas) > 1 {
		return nil, &ConflictError{ID: id, Schemas: schemas}
	}
	return schemas[0], nil
}

// distinctByContent keeps the first version of each content.
func distinctByContent(versions []*version) (first []*version) {
	seen := map[uint64]bool{}
	for _, v := range versions {
		if !seen[v.contentHash] {
			seen[v.contentHash], first = true, append(first, v)
		}
	}
	return first
}

// ConflictingIDs returns the ids that stand for several schemas within one context, in a log or across the logs.
func ConflictingIDs(logs []*Log) []int32 {
	type contextID struct {
		context string
		id      int32
	}
	contents, conflicting := map[contextID]uint64{}, map[int32]bool{}
	for _, l := range logs {
		l.lockAndIndex()
		for _, v := range l.versions {
			key := contextID{v.context(), v.id}
			if content, known := contents[key]; known && content != v.contentHash && v.id != 0 {
				conflicting[v.id] = true
			}
			contents[key] = v.contentHash
		}
		l.mutex.Unlock()
	}
	return slices.Sorted(maps.Keys(conflicting))
}

// matchRank says how well a version with the wanted id matches a topic. Each context has its own ids, and only
// the names of subjects link a topic to a context.
func (l *Log) matchRank(v *version, use Use) (rank int) {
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
	l.lockAndIndex()
	defer l.mutex.Unlock()
	if l.byGUID == nil {
		l.byGUID = map[GUID]*version{}
		for _, v := range l.versions {
			for _, g := range guidsOf(v.recordValue()) {
				if earlier := l.byGUID[g]; earlier == nil || earlier.hardDeleted {
					l.byGUID[g] = v
				}
			}
		}
	}
	if v := l.byGUID[guid]; v != nil {
		return l.parseSchema(v)
	}
	return nil, l.notFound("schema " + guid.String())
}

// ByVersion implements Source.
func (l *Log) ByVersion(subject string, number int32) (*Schema, error) {
	return l.versionAtOffset(subject, number, math.MaxInt64)
}

// versionAtOffset returns what a version meant at an offset, because a subject's numbers start again after a permanent delete.
func (l *Log) versionAtOffset(subject string, number int32, offset int64) (*Schema, error) {
	l.lockAndIndex()
	defer l.mutex.Unlock()
	subject = joinSubject(splitSubject(subject))
	if number == Latest {
		return l.latestSchema(subject)
	}
	var found *version
	for _, v := range l.bySubject[subject] {
		// An import, or compaction after a soft delete, can put a version after a schema that refers to it.
		if v.number == number && (found == nil || v.offset <= offset) {
			found = v
		}
	}
	if found == nil {
		return nil, l.notFound(fmt.Sprintf("version %d of %s", number, subject))
	}
	return l.parseSchema(found)
}

// latestSchema returns a subject's highest version that is not deleted, as the registry does. If all are deleted, it
// answers only if they are all the same schema.
func (l *Log) latestSchema(subject string) (*Schema, error) {
	var found *version
	for _, v := range l.bySubject[subject] {
		if !v.hardDeleted && !v.softDeleted && (found == nil || found.number < v.number) {
			found = v
		}
	}
	switch all := distinctByContent(l.bySubject[subject]); {
	case found != nil:
		return l.parseSchema(found)
	case len(all) == 0:
		return nil, l.notFound("the subject " + subject)
	case len(all) == 1:
		return l.parseSchema(all[0])
	}
	return nil, fmt.Errorf("every version of %s is deleted, so none is the latest; give the schema as a file", subject)
}

// SubjectFor implements Source.
func (l *Log) SubjectFor(use Use) (string, error) {
	l.lockAndIndex()
	defer l.mutex.Unlock()
	return l.subjects.find(use), nil
}
