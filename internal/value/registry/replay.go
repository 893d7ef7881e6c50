package registry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
)

type changeKind uint8

const (
	// register is a SCHEMA record, and hardDelete its tombstone. The others are DELETE_SUBJECT and CLEAR_SUBJECT.
	register changeKind = iota
	hardDelete
	deleteSubject
	clearSubject
)

// change is one record of _schemas that matters for decoding.
type change struct {
	kind   changeKind
	offset int64
	// The number of a deleteSubject is the highest version that it deletes.
	versionKey
	id          int32
	softDeleted bool
	// contentHash is equal for schemas with the same type, text and references.
	contentHash uint64
	// compressedValue is the record's value. Few of a registry's schemas are ever needed.
	compressedValue []byte
}

// Apply adds one record. Replicas may be applied one after another, in any order. An error says why the
// record was skipped.
func (l *Log) Apply(offset int64, key, value []byte) error {
	var k struct {
		Keytype, Subject string
		Version          int32
	}
	if json.Unmarshal(key, &k) != nil || k.Keytype == "" {
		return errors.New("its key is not one that a registry writes")
	}
	c := change{offset: offset, versionKey: versionKey{joinSubject(splitSubject(k.Subject)), k.Version}}
	// Confluent's registry deletes with a null value. Karapace writes an empty one, and treats all of these values as a
	// deletion.
	isTombstone := len(value) == 0 || bytes.Equal(value, []byte("null")) || bytes.Equal(value, []byte("{}"))
	switch {
	case k.Keytype == "SCHEMA" && isTombstone:
		c.kind = hardDelete
	case k.Keytype == "SCHEMA":
		return l.addSchema(c, value)
	case k.Keytype == "DELETE_SUBJECT" && !isTombstone:
		var v struct{ Version int32 }
		if json.Unmarshal(value, &v) != nil {
			return errors.New("its value is not JSON with a version")
		}
		c.kind, c.number = deleteSubject, v.Version
	case k.Keytype == "CLEAR_SUBJECT" && !isTombstone:
		c.kind, c.subject = clearSubject, k.Subject
	default:
		return nil
	}
	l.changes = append(l.changes, c)
	return nil
}

var contentSeed = maphash.MakeSeed()

// These options are valid, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(64<<10), zstd.WithEncoderCRC(false))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return decoder
	})
)

func (l *Log) addSchema(c change, value []byte) error {
	if len(value) > MaxSchemaBytes {
		return fmt.Errorf("its value exceeds the limit of %d MiB", MaxSchemaBytes>>20)
	}
	var v struct {
		ID         *int32
		Deleted    bool
		SchemaType string
		Schema     textHash
		References []Reference
	}
	// A field of the wrong type is reported to the records that use the schema.
	err := json.Unmarshal(value, &v)
	if v.ID == nil || *v.ID == 0 && err != nil {
		return errors.New("its value is not JSON with an id")
	}
	l.compressed = compressor().EncodeAll(value, l.compressed[:0])
	c.id, c.softDeleted, c.compressedValue = *v.ID, v.Deleted, bytes.Clone(l.compressed)
	c.contentHash = uint64(v.Schema) ^ maphash.String(contentSeed, fmt.Sprint(cmp.Or(v.SchemaType, Avro), v.References))
	l.changes, l.schemaCount = append(l.changes, c), l.schemaCount+1
	return nil
}

// textHash stands for a schema's text, which need not be copied to be compared.
type textHash uint64

func (h *textHash) UnmarshalText(text []byte) error {
	*h = textHash(maphash.Bytes(contentSeed, text))
	return nil
}

// buildIndexes builds the indexes as Confluent's KafkaStoreMessageHandler does, but forgets no schema whose text it has seen.
func (l *Log) buildIndexes() {
	l.byID, l.bySubject, l.subjects = map[int32][]*version{}, map[string][]*version{}, subjectContexts{}
	slices.SortStableFunc(l.changes, func(a, b change) int { return cmp.Compare(a.offset, b.offset) })
	current := map[versionKey]*version{}
	for i := range l.changes {
		c := &l.changes[i]
		switch v := current[c.versionKey]; {
		case c.kind == deleteSubject:
			for _, v := range l.bySubject[c.subject] {
				v.softDeleted = v.softDeleted || v.number <= c.number
			}
		case c.kind == clearSubject:
			for _, v := range current {
				v.hardDeleted = v.hardDeleted || v.softDeleted && clearsSubject(c.subject, v.subject)
			}
		case c.kind == register && v != nil && !v.hardDeleted && v.id == c.id && v.contentHash == c.contentHash:
			v.softDeleted, c.compressedValue = c.softDeleted, nil
		default:
			if v != nil {
				v.hardDeleted = true
			}
			if c.kind == register {
				v = &version{change: c}
				current[c.versionKey], l.versions = v, append(l.versions, v)
				l.byID[c.id], l.bySubject[c.subject] = append(l.byID[c.id], v), append(l.bySubject[c.subject], v)
			}
		}
	}
	for _, v := range current {
		if !v.hardDeleted {
			l.subjects.add(v.subject)
		}
	}
}

// clearsSubject reports whether a CLEAR_SUBJECT record for pattern covers a subject. The pattern is a subject, a
// context, or empty for all.
func clearsSubject(pattern, subject string) bool {
	context, name := splitSubject(pattern)
	own, _ := splitSubject(subject)
	return strings.TrimSpace(pattern) == "" || joinSubject(context, name) == subject || name == "" && context == own
}
