package registry

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"strings"
)

// Reply is a schema as a registry's API gave it. What the reply does not say is zero.
type Reply struct {
	Schema
	Version int32
	// GlueID is the id of a schema version in AWS Glue.
	GlueID GUID

	// text is this schema's part of the reply.
	text json.RawMessage
}

// ParseReplies reads a saved reply of Confluent's API, with one schema or a list of them, or of Glue's
// GetSchemaVersion. It returns nil for any other text.
func ParseReplies(text []byte) (replies []*Reply) {
	list := []json.RawMessage{text}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		if list = nil; json.Unmarshal(text, &list) != nil {
			return nil
		}
	}
	for _, item := range list {
		var r struct {
			Schema
			Version int32
			// AvroType is set in an Avro schema, which may have any other attribute too.
			AvroType                                      json.RawMessage `json:"type"`
			SchemaVersionID, SchemaDefinition, DataFormat string
		}
		if json.Unmarshal(item, &r) != nil || r.AvroType != nil || r.Text+r.SchemaDefinition == "" {
			return nil
		}
		r.Text, r.Type = cmp.Or(r.Text, r.SchemaDefinition), cmp.Or(r.Type, r.DataFormat, Avro)
		reply := &Reply{Schema: r.Schema, Version: r.Version, text: item}
		if id, err := hex.DecodeString(strings.ReplaceAll(r.SchemaVersionID, "-", "")); err == nil && len(id) == len(GUID{}) {
			reply.GlueID = GUID(id)
		}
		replies = append(replies, reply)
	}
	return replies
}

// AddReply registers a reply, so that its id and its version can be looked up. One without an id is left out.
func (l *Log) AddReply(r *Reply) error {
	if r.ID == 0 {
		return nil
	}
	key := versionKey{joinSubject(splitSubject(r.Subject)), cmp.Or(r.Version, r.ID)}
	return l.addSchema(change{offset: int64(len(l.changes)), versionKey: key}, r.text)
}
