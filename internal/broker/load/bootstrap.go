package load

import (
	"errors"
	"fmt"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/broker/release"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// bootstrap is the result of reading bootstrap.checkpoint.
type bootstrap struct {
	path string
	// fault is why Apache Kafka cannot use the file, or nil.
	fault error
	// featureLevels has each feature's level, and unknownRecord a record type that kseg does not know. Both come only from
	// batches with a valid CRC, so damage is not taken for another release.
	featureLevels map[string]int16
	unknownRecord *schema.UnknownError
}

func (n *node) readBootstrap(d *logDir) {
	if d.Bootstrap == "" {
		return
	}
	data, err := d.Files.ReadFile(d.Bootstrap)
	if err != nil {
		n.uncheckedPaths = append(n.uncheckedPaths, d.Bootstrap)
		return
	}
	n.bootstrap = bootstrap{path: d.Bootstrap, featureLevels: map[string]int16{}}
	n.bootstrap.fault = n.bootstrap.read(data)
}

func (n *node) checkBootstrap() {
	if b := &n.bootstrap; b.fault != nil {
		n.addBlocker(finding.New(finding.BootstrapUnusable, b.path, logdir.MalformedMessage(b.fault)), b.path)
	}
}

// read follows BootstrapDirectory.read, which runs at every start. It checks no CRC, but each record must decode, and
// one must give metadata.version.
func (b *bootstrap) read(data []byte) error {
	versioned := false
	for rest := data; len(rest) > format.FrameSize; {
		frame := format.ParseFrame(rest)
		if frame.Size > int64(len(rest)) {
			break
		}
		damaged := fmt.Errorf("the batch at byte %d is damaged", len(data)-len(rest))
		if frame.Size < format.HeaderSize || frame.Magic < 2 {
			return damaged
		}
		gives, readable := b.readBatch(rest[:frame.Size])
		if !readable {
			return damaged
		}
		versioned, rest = versioned || gives, rest[frame.Size:]
	}
	if !versioned {
		return errors.New("it gives no metadata.version")
	}
	return nil
}

func (b *bootstrap) readBatch(batch []byte) (givesVersion, readable bool) {
	var (
		h       format.Header
		record  format.Record
		decoder schema.Decoder
	)
	if h.Parse(batch); h.Count == 0 {
		return false, true
	}
	rest, valid := batch[format.HeaderSize:], format.Checksum(batch) == h.CRC
	for range h.Count {
		size, err := record.Parse(rest, &h)
		if err != nil {
			return false, false
		}
		if rest = rest[size:]; h.Control() {
			if kind, err := format.ParseControlType(record.Key); err != nil || kind < format.LeaderChange || kind > format.SnapshotFooter {
				return false, false
			}
			continue
		}
		decoded, err := decoder.Decode(schema.Metadata, nil, record.Value)
		if err != nil {
			if valid {
				b.unknownRecord, _ = errors.AsType[*schema.UnknownError](err)
			}
			return false, false
		}
		if value := &decoded.Value; value.Type == "FeatureLevelRecord" {
			name := string(value.Data.Field("name").Bytes)
			if givesVersion = givesVersion || name == release.MetadataVersion; valid {
				b.featureLevels[name] = int16(value.Data.Field("featureLevel").Int)
			}
		}
	}
	return givesVersion, len(rest) == 0 && h.Codec() == format.None
}
