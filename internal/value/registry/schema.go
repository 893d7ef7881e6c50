// Package registry finds schemas as a Confluent Schema Registry does: in the records
// of its _schemas topic, or by asking one over HTTP.
package registry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The types of schema.
const (
	Avro     = "AVRO"
	Protobuf = "PROTOBUF"
	JSON     = "JSON"
)

// MaxSchemaBytes is the size of the largest schema that is read.
const MaxSchemaBytes = 8 << 20

// maxReferences bounds the schemas that one may refer to, directly or not.
const maxReferences = 1000

// Schema is one registered schema. A Source gives the same pointer each time.
type Schema struct {
	// ID is 0 if the registry did not say.
	ID         int32       `json:"id"`
	Subject    string      `json:"subject"`
	Type       string      `json:"schemaType"`
	Text       string      `json:"schema"`
	References []Reference `json:"references"`

	// context is the registry's context, a namespace of subjects and ids. The default one is "".
	context string
	// offset is where a Log has the schema.
	offset int64
}

// withDefaults sets the context, and the type, which a registry leaves out for Avro.
func (s *Schema) withDefaults(context string) *Schema {
	s.Type, s.context = cmp.Or(s.Type, Avro), context
	return s
}

// Reference names a schema that another uses.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

// Latest stands for a subject's highest version that is not deleted.
const Latest = -1

// Use is where a schema is used: in a topic's keys or in its values.
type Use struct {
	Topic string
	// Side is "key" or "value".
	Side string
}

// Subject is the name that serializers register under, unless told otherwise.
func (u Use) Subject() string { return u.Topic + "-" + u.Side }

// Source is a registry. Any number of goroutines may use it. An error is an
// *UnavailableError if the registry could not answer, and otherwise says why it has
// no such schema.
type Source interface {
	// ByID returns the schema with that id. Each context has its own ids, so it looks in the one that has the subject
	// for use.
	ByID(id int32, use Use) (*Schema, error)
	// ByGUID returns the schema with that GUID, in any context.
	ByGUID(guid GUID) (*Schema, error)
	// ByVersion returns a version, or Latest, of a subject with its context, as in ":.staging:stock-value".
	ByVersion(subject string, version int32) (*Schema, error)
	// SubjectFor returns the subject for use with its context, or "" if no context has it.
	SubjectFor(use Use) (string, error)
}

// UnavailableError means that the registry gave no answer, so nothing is known of the schema.
type UnavailableError struct{ error }

func (e *UnavailableError) Unwrap() error { return e.error }

// splitSubject splits ":.context:subject". The default context is "".
func splitSubject(qualified string) (context, subject string) {
	rest, isQualified := strings.CutPrefix(qualified, ":.")
	if !isQualified {
		return "", qualified
	}
	context, subject, _ = strings.Cut(rest, ":")
	return context, subject
}

func joinSubject(context, subject string) string {
	if context == "" {
		return subject
	}
	return ":." + context + ":" + subject
}

// subjectContexts has, for each subject's plain name, the contexts that hold it, in order.
type subjectContexts map[string][]string

func (s subjectContexts) add(qualified string) {
	context, subject := splitSubject(qualified)
	if i, known := slices.BinarySearch(s[subject], context); !known {
		s[subject] = slices.Insert(s[subject], i, context)
	}
}

// find returns the subject for use, with its context. Like a consumer without a context setting, it prefers
// the default one.
func (s subjectContexts) find(use Use) string {
	if contexts := s[use.Subject()]; len(contexts) > 0 {
		return joinSubject(contexts[0], use.Subject())
	}
	return ""
}

// ResolveReference returns the schema that one of from's references names.
func ResolveReference(source Source, from *Schema, r Reference) (*Schema, error) {
	subject := r.Subject
	if !strings.HasPrefix(subject, ":.") {
		subject = joinSubject(from.context, subject)
	}
	if log, isLog := source.(*Log); isLog {
		return log.versionAtOffset(subject, r.Version, from.offset)
	}
	return source.ByVersion(subject, r.Version)
}

// NamedSchema is a schema under the name by which another refers to it.
type NamedSchema struct {
	Name string
	*Schema
}

// Referenced returns all schemas that root refers to, directly or not, each name once.
func Referenced(source Source, root *Schema) ([]NamedSchema, error) {
	var all []NamedSchema
	names := map[string]bool{}
	var follow func(path []*Schema) error
	follow = func(path []*Schema) error {
		from := path[len(path)-1]
		for _, r := range from.References {
			target, err := ResolveReference(source, from, r)
			switch {
			case err != nil:
				return fmt.Errorf("its reference %q cannot be followed: %w", r.Name, err)
			case slices.Contains(path, target):
				return fmt.Errorf("its reference %q is circular", r.Name)
			case names[r.Name]:
				continue
			case len(all) == maxReferences:
				return fmt.Errorf("it exceeds the limit of %d references", maxReferences)
			}
			all, names[r.Name] = append(all, NamedSchema{r.Name, target}), true
			if err := follow(append(path, target)); err != nil {
				return err
			}
		}
		return nil
	}
	err := follow([]*Schema{root})
	return all, err
}
