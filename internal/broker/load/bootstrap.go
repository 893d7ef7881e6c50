package load

import (
	"errors"
	"fmt"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// checkBootstrap follows BootstrapDirectory.read, which runs at every start. It
// checks no CRC, but wants each record to decode, and one to give metadata.version.
func (n *node) checkBootstrap(d *logDir) {
	if d.Bootstrap == "" {
		return
	}
	data, err := d.Files.ReadFile(d.Bootstrap)
	if err != nil {
		n.unchecked = append(n.unchecked, d.Bootstrap)
	} else if err := readBootstrap(data); err != nil {
		n.block(finding.New(finding.BootstrapUnusable, d.Bootstrap, logdir.MalformedMessage(err)), d.Bootstrap)
	}
}

func readBootstrap(data []byte) error {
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
		gives, readable := readBootstrapBatch(rest[:frame.Size])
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

func readBootstrapBatch(batch []byte) (givesVersion, readable bool) {
	var (
		h       format.Header
		record  format.Record
		decoder schema.Decoder
	)
	if h.Parse(batch); h.Count == 0 {
		return false, true
	}
	rest := batch[format.HeaderSize:]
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
			return false, false
		}
		value := &decoded.Value
		givesVersion = givesVersion || value.Type == "FeatureLevelRecord" && string(value.Data.Field("name").Bytes) == "metadata.version"
	}
	return givesVersion, len(rest) == 0 && h.Codec() == format.None
}
