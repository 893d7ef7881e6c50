package tiered

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"

	"kseg/decode"
	"kseg/index"
	"kseg/internal/epoch"
	"kseg/internal/store"
)

// readManifest reads a segment's manifest, once. A corrupt manifest is not an error.
func (v *Store) readManifest(ctx context.Context, rs *RemoteSegment) error {
	if rs.manifestRead {
		return nil
	}
	if manifest := rs.Object(Manifest); manifest != nil {
		text, err := v.readObject(ctx, manifest, 0, math.MaxInt64, maxManifestBytes)
		switch {
		case err == nil:
			rs.setManifest(ParseManifest(text))
			rs.setCipher(v.Keys)
		case errors.Is(err, errTooLong):
			rs.ManifestErr = fmt.Errorf("it %w", err)
		case !v.inIncompleteArchive(ctx, manifest.Path):
			return objectError(manifest.Path, err)
		}
	}
	rs.manifestRead = true
	return nil
}

// inIncompleteArchive reports whether a read may have failed because an archive ends there. The archive reports
// that itself, and the bytes before its end are still read.
func (v *Store) inIncompleteArchive(ctx context.Context, path string) bool {
	return ctx.Err() == nil && v.Tree.Incomplete(path)
}

func (rs *RemoteSegment) setManifest(contents *ParsedManifest, err error) {
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		rs.Unsupported, rs.End = err, rs.Base
		return
	case err != nil:
		rs.ManifestErr = err
		return
	}
	if d := contents.Metadata; d != nil {
		if d.Base != rs.Base {
			rs.ManifestErr = fmt.Errorf("it describes a segment that starts at offset %d", d.Base)
			return
		}
		rs.End, rs.Epochs = d.End, d.Epochs
	}
	rs.Manifest, rs.chunks = contents, contents.chunks
}

func (rs *RemoteSegment) setCipher(keys Keys) {
	if rs.Manifest == nil || rs.Manifest.encryption == nil {
		return
	}
	if rs.cipher, rs.Unsupported = keys.cipherFor(rs.Manifest.encryption); rs.Unsupported != nil {
		rs.End = max(rs.End, rs.Base)
	}
}

// inspectOnOpen inspects a segment that PlanLookup has skipped, when it is opened.
func (v *Store) inspectOnOpen(ctx context.Context, rs *RemoteSegment) error {
	rs.cutMutex.Lock()
	defer rs.cutMutex.Unlock()
	if rs.manifestRead {
		return nil
	}
	return v.Inspect(ctx, rs)
}

// Inspect finds out what one remote segment holds, and so makes it readable.
func (v *Store) Inspect(ctx context.Context, rs *RemoteSegment) error {
	if err := v.readManifest(ctx, rs); err != nil || rs.Metadata() != nil {
		return err
	}
	return v.findEnd(ctx, rs, false)
}

// objectError names the object, unless the store's error already does.
func objectError(path string, err error) error {
	if pathErr, named := errors.AsType[*fs.PathError](err); err == nil || named && strings.HasPrefix(path, pathErr.Path) {
		return err
	}
	return &fs.PathError{Op: "read", Path: path, Err: err}
}

// findEnd finds a log's end from its last batches, or its end and its epochs from all.
func (v *Store) findEnd(ctx context.Context, rs *RemoteSegment, whole bool) error {
	if rs.Unsupported != nil || !rs.Has(Log) || rs.fullyScanned || rs.endFound && !whole {
		return nil
	}
	if rs.Manifest == nil && rs.ID != "" && !rs.endFound {
		if err := v.findCompression(ctx, rs); err != nil && !v.inIncompleteArchive(ctx, rs.Path(Log)) {
			return objectError(rs.Path(Log), err)
		}
	}
	log, err := v.openLog(ctx, rs)
	if errors.Is(err, errors.ErrUnsupported) {
		rs.Unsupported, rs.End = err, max(rs.End, rs.Base)
		return nil
	}
	if err != nil {
		return objectError(rs.Path(Log), err)
	}
	defer closeRead(log)
	from := int64(0)
	if !whole {
		from = v.indexedPosition(ctx, rs, log, math.MaxInt64)
	}
	rs.endFound, rs.fullyScanned = true, from == 0
	if err := v.scanEndAndEpochs(ctx, rs, log, from); err != nil && !v.inIncompleteArchive(ctx, rs.Path(Log)) {
		return objectError(rs.Path(Log), err)
	}
	return nil
}

// findCompression sets rs.chunks if a log without a manifest is made of zstd frames.
func (v *Store) findCompression(ctx context.Context, rs *RemoteSegment) error {
	object, err := v.Tree.Open(ctx, rs.Path(Log))
	if err != nil {
		return err
	}
	defer closeRead(object)
	size := object.Info().Size()
	head, err := readRange(object, 0, min(size, int64(len(zstdMagic))))
	if err == nil && bytes.Equal(head, zstdMagic) {
		rs.chunks, err = findChunks(object, size)
	}
	return err
}

// scanEndAndEpochs reads a log from a position on, and records its last offset, its epochs and whether it is torn.
func (v *Store) scanEndAndEpochs(ctx context.Context, rs *RemoteSegment, log store.File, from int64) error {
	var epochs epoch.History
	end, last := rs.Base-1, decode.Extent{}
	err := v.visitPieces(ctx, rs, log, from, func(piece *decode.Extent) bool {
		if last = *piece; !piece.Sound() {
			return true
		}
		end = piece.LastOffset
		// No CRC covers an epoch, so a higher epoch was damage if the next batch returns to the epoch before it.
		for epochs.Last() > piece.LeaderEpoch && len(epochs) > 1 && epochs[len(epochs)-2].Epoch == piece.LeaderEpoch {
			epochs = epochs[:len(epochs)-1]
		}
		if rs.epochInOneBatch = piece.LeaderEpoch > epochs.Last(); rs.epochInOneBatch {
			epochs = append(epochs, epoch.Entry{Epoch: piece.LeaderEpoch, Start: piece.BaseOffset})
		}
		return true
	})
	rs.endsInValidBatch = last.Sound() && err == nil
	if rs.Metadata() != nil {
		rs.End = max(rs.Base, min(rs.End, end))
		return err
	}
	// The log is copied first, so it is whole if any other part is there.
	if rs.Torn = last.Kind == decode.Torn && rs.ID != "" && len(rs.Objects) == 1; rs.Torn {
		rs.cutAt = last.Position
	}
	if rs.End, rs.Epochs = end, epochs; end < rs.Base && rs.cutAt != 0 && log.Info().Size() > 0 {
		// A log with no valid batch must still be read, to be reported.
		rs.End = rs.Base
	}
	return err
}

// visitPieces scans a log until visit returns false. It reports no damage: package walk does.
func (v *Store) visitPieces(ctx context.Context, rs *RemoteSegment, file store.File, from int64, visit func(*decode.Extent) bool) error {
	log := decode.Log{Data: file, Size: file.Info().Size(), From: from, Named: true, Base: rs.Base}
	for piece, err := range log.Pieces(ctx, v.Options) {
		if err != nil && !errors.Is(err, decode.ErrNotLog) && !errors.Is(err, decode.ErrText) {
			return err
		}
		if err != nil || !visit(&piece.Extent) {
			break
		}
	}
	return nil
}

// indexedPosition is the start of a batch below offset, near it if the log agrees with the offset index.
func (v *Store) indexedPosition(ctx context.Context, rs *RemoteSegment, log store.File, offset int64) (position int64) {
	// An index that cannot be read only costs time.
	data, _, _ := v.readPart(ctx, rs, OffsetIndex)
	offsets := index.NewOffsets(bytes.NewReader(data), int64(len(data)), rs.Base)
	i := offsets.Last(func(e index.OffsetEntry) bool { return e.Offset < offset && e.Position < log.Info().Size() })
	if i < 0 || offsets.At(i).Position <= 0 {
		return 0
	}
	entry := offsets.At(i)
	_ = v.visitPieces(ctx, rs, log, entry.Position, func(piece *decode.Extent) bool {
		if piece.Sound() && piece.BaseOffset <= entry.Offset {
			position = entry.Position
		}
		return false
	})
	return position
}

// cutPosition is where the batches from rs.readUntil on begin.
func (v *Store) cutPosition(ctx context.Context, rs *RemoteSegment, log store.File) (int64, error) {
	rs.cutMutex.Lock()
	defer rs.cutMutex.Unlock()
	if rs.cutAt >= 0 {
		return rs.cutAt, nil
	}
	position := log.Info().Size()
	err := v.visitPieces(ctx, rs, log, v.indexedPosition(ctx, rs, log, rs.readUntil), func(piece *decode.Extent) bool {
		switch {
		case !piece.Sound():
			return true
		case piece.BaseOffset >= rs.readUntil:
			position = piece.Position
		case piece.LastOffset >= rs.readUntil-1:
			position = piece.End()
		default:
			return true
		}
		return false
	})
	if err == nil {
		rs.cutAt = position
	}
	return position, err
}
