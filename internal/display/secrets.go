package display

import (
	"bytes"
	"errors"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/replay/metadata"
)

// A metadata record's value starts with frameVersion, its type and its version,
// as in Kafka's AbstractApiMessageSerde.
const (
	frameVersion     = 1
	frameSize        = 3
	configRecordType = 4
	// maxKRaftBatchBytes is KafkaRaftClient.MAX_BATCH_SIZE_BYTES.
	maxKRaftBatchBytes = 8 << 20
)

// secretFields lists, by type of metadata record, the fields that may hold a secret.
var secretFields = [256][]string{
	configRecordType: {"value"},
	10:               {"tokenId"},                        // DelegationTokenRecord
	11:               {"salt", "storedKey", "serverKey"}, // UserScramCredentialRecord
	26:               {"tokenId"},                        // RemoveDelegationTokenRecord
}

var errDamagedSecret = errors.New("it may hold a secret, and its batch is damaged")

// MayHoldSecret is a quick check, for a loop over records: if it is false, Mask would do nothing.
func (r *Record) MayHoldSecret() bool {
	return !r.Intact || r.Source.NamedAsMetadata || r.Key == nil && len(r.Value) > 0 && r.Value[0] == frameVersion
}

// startsAsSecret reports whether value starts as a metadata record of a type that has secrets.
func startsAsSecret(value []byte) bool {
	return len(value) >= frameSize && value[0] == frameVersion && secretFields[value[1]] != nil
}

// Mask replaces each byte of a secret in r by an asterisk, and then sets r.Masked. It
// works on a copy of the bytes and comes before Decode, so no filter and no output
// format can see the secret.
func (d *Decoder) Mask(r *Record) {
	const controlKeySize = 4
	if d.ShowSecrets || !r.MayHoldSecret() || r.Batch.Control() && (r.Intact || len(r.Key) == controlKeySize) {
		return
	}
	if r.Intact {
		r.Source.identifyPipe(r)
	}
	notKRaft := r.Batch.ProducerID != -1 || len(r.Value) > maxKRaftBatchBytes
	if r.Intact && !r.Source.NamedAsMetadata && (notKRaft || !startsAsSecret(r.Value) && !r.Source.HoldsMetadata()) {
		return
	}
	d.maskedValue = append(d.maskedValue[:0], r.Value...)
	decoded, err := d.internalDecoder.Decode(schema.Metadata, nil, d.maskedValue)
	if err != nil || r.Key != nil || len(r.Headers) > 0 {
		if r.Source.HoldsMetadata() || mayBeMetadata(r) {
			r.maskAll(err)
		}
		return
	}
	data := &decoded.Value.Data
	if decoded.Value.ID == configRecordType && !metadata.Sensitive(metadata.ResourceType(data.Field("resourceType").Int), string(data.Field("name").Bytes)) {
		return
	}
	for _, name := range secretFields[byte(decoded.Value.ID)] {
		if !r.Intact {
			// A damaged length can move a secret into another field.
			r.maskAll(errDamagedSecret)
			return
		}
		if secret := data.Field(name).Bytes; len(secret) > 0 {
			copy(secret, Asterisks(secret))
			r.Value, r.Masked, r.maskErr = d.maskedValue, true, nil
		}
	}
}

// mayBeMetadata reports whether a record that does not decode may be a metadata
// record, though neither the name of its file nor the first batches say so.
func mayBeMetadata(r *Record) bool {
	p, value := r.Source.Partition, r.Value
	switch {
	case r.Batch.Magic < 2 || r.Batch.ProducerID != -1 || schema.Topic(p.Topic).Internal() || p.LogDir != nil && p.LogDir.HasBrokerFiles:
		return false
	case r.Key != nil || len(value) <= frameSize:
		return !r.Intact && (HasSecretFrame(r.Key) || HasSecretFrame(r.Headers))
	}
	// A record with a secret ends in its count of tagged fields, which is 0.
	endsInZero := value[len(value)-1] == 0
	if !r.Intact && r.Source.Unidentified() {
		return value[0] == frameVersion || endsInZero
	}
	return (p.Topic == "" || !r.Intact) && startsAsSecret(value) && (endsInZero || value[2] == 0)
}

// HasSecretFrame reports whether data holds, anywhere, the first bytes of a record with a secret.
func HasSecretFrame(data []byte) bool {
	for ; len(data) >= frameSize; data = data[1:] {
		if startsAsSecret(data) && data[2] == 0 {
			return true
		}
	}
	return false
}

// maskAll masks a record in which the place of a secret is not known. cause says why it is not.
func (r *Record) maskAll(cause error) {
	value := Asterisks(r.Value)
	if len(value) >= frameSize && r.Value[0] == frameVersion {
		copy(value, r.Value[:frameSize])
	}
	r.Key, r.Value, r.Headers, r.Masked, r.maskErr = Asterisks(r.Key), value, slices.Clone(r.Headers), true, cause
	for headers := r.Headers; len(headers) > 0; {
		key, value, _ := headers.Next()
		copy(key, Asterisks(key))
		copy(value, Asterisks(value))
	}
}

// Asterisks returns one asterisk for each byte of data, and nil for nil.
func Asterisks(data []byte) []byte {
	if data == nil {
		return nil
	}
	return bytes.Repeat([]byte{'*'}, len(data))
}
