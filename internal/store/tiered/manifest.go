package tiered

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"kseg/internal/epoch"
	"kseg/internal/store/foreign"
)

// maxManifestBytes is far above the 1 KiB or so of a real one.
const maxManifestBytes = 8 << 20

// ParsedManifest is what a manifest of Aiven's plug-in says.
type ParsedManifest struct {
	// Metadata is nil in the manifests of early releases.
	Metadata *SegmentMetadata
	// Size is the size of the segment, and StoredSize that of the log object.
	Size, StoredSize int64

	// chunks is nil unless the log is compressed or encrypted.
	chunks     *chunkIndex
	encryption *encryption
	// spans says where each part is in the .indexes object, and is nil for one that is not there.
	spans [partCount]*span
}

// SegmentMetadata is the manifest's copy of Kafka's RemoteLogSegmentMetadata.
type SegmentMetadata struct {
	Owner
	ID string
	// Base and End are the first and the last offset.
	Base, End, MaxTimestamp int64
	Epochs                  epoch.History
}

// span is where an index or a snapshot is in the .indexes object.
type span struct{ Position, Size int64 }

type manifestJSON struct {
	Version        string
	ChunkIndex     *chunkIndexJSON
	SegmentIndexes struct{ Offset, Timestamp, ProducerSnapshot, LeaderEpoch, Transaction *span }
	Compression    bool
	Encryption     *encryption
	Metadata       *struct {
		RemoteLogSegmentID struct {
			TopicIDPartition struct {
				TopicID        string
				TopicPartition struct {
					Topic     string
					Partition int32
				}
			}
			ID string
		}
		StartOffset, EndOffset, MaxTimestampMs int64
		SegmentLeaderEpochs                    map[int32]int64
	} `json:"remoteLogSegmentMetadata"`
}

// ParseManifest reads an .rsm-manifest. The error for a later version wraps errors.ErrUnsupported.
func ParseManifest(text []byte) (*ParsedManifest, error) {
	var m manifestJSON
	err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &m)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case m.Version != "1" && m.Version != "":
		return nil, foreign.UnsupportedError(fmt.Sprintf("has a manifest of version %.20q, and kseg knows only version 1", m.Version))
	case isMistyped:
		return nil, fmt.Errorf("%s is of the wrong type", cmp.Or(mistyped.Field, "its JSON"))
	case err != nil:
		return nil, fmt.Errorf("it is not JSON (%w)", err)
	case m.Version == "" || m.ChunkIndex == nil:
		return nil, errors.New("it lacks version or chunkIndex")
	}
	c := &ParsedManifest{encryption: m.Encryption, Size: m.ChunkIndex.OriginalFileSize}
	chunks, err := m.ChunkIndex.parse()
	if err != nil {
		return nil, err
	}
	c.StoredSize = chunks.storedStart(chunks.chunkCount())
	if m.Encryption != nil {
		if _, _, err := m.Encryption.split(); err != nil {
			return nil, err
		}
	}
	if m.Compression || m.Encryption != nil {
		c.chunks, chunks.uncompressed = chunks, !m.Compression
	} else if c.StoredSize != c.Size {
		return nil, fmt.Errorf("its chunks are not compressed, yet add up to %d bytes for a segment of %d", c.StoredSize, c.Size)
	}
	indexes := m.SegmentIndexes
	c.spans = [partCount]*span{
		OffsetIndex: indexes.Offset, TimeIndex: indexes.Timestamp, Snapshot: indexes.ProducerSnapshot, Epochs: indexes.LeaderEpoch, TxnIndex: indexes.Transaction,
	}
	for _, s := range c.spans {
		if s != nil && (min(s.Position, s.Size) < 0 || max(s.Position, s.Size) > math.MaxInt32) {
			return nil, fmt.Errorf("it puts an index of %d bytes at byte %d", s.Size, s.Position)
		}
	}
	c.Metadata, err = m.segmentMetadata()
	return c, err
}

func (m *manifestJSON) segmentMetadata() (*SegmentMetadata, error) {
	meta := m.Metadata
	if meta == nil {
		return nil, nil
	}
	if meta.StartOffset < 0 || meta.EndOffset < meta.StartOffset || meta.EndOffset == math.MaxInt64 {
		return nil, fmt.Errorf("it gives the offsets %d to %d", meta.StartOffset, meta.EndOffset)
	}
	owner := meta.RemoteLogSegmentID.TopicIDPartition
	d := &SegmentMetadata{
		Owner: Owner{owner.TopicPartition.Topic, owner.TopicPartition.Partition, owner.TopicID}, ID: meta.RemoteLogSegmentID.ID,
		Base: meta.StartOffset, End: meta.EndOffset, MaxTimestamp: meta.MaxTimestampMs,
	}
	for number, start := range meta.SegmentLeaderEpochs {
		d.Epochs = append(d.Epochs, epoch.Entry{Epoch: number, Start: start})
	}
	slices.SortFunc(d.Epochs, func(a, b epoch.Entry) int { return cmp.Compare(a.Epoch, b.Epoch) })
	if d.Epochs.FirstOutOfOrder() >= 0 {
		return nil, errors.New("its leader epochs do not rise with their offsets")
	}
	return d, nil
}

// IndexesSize returns the size that the .indexes object should have.
func (c *ParsedManifest) IndexesSize() (size int64) {
	for _, s := range c.spans {
		if s != nil {
			size = max(size, s.Position+s.Size)
		}
	}
	return size
}
