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

// look reads an upload's manifest, once. A manifest that cannot be made out is not an error.
func (v *View) look(ctx context.Context, u *RemoteSegment) error {
	if u.looked {
		return nil
	}
	if manifest := u.Object(Manifest); manifest != nil {
		text, err := v.readObject(ctx, manifest, 0, math.MaxInt64, maxManifestBytes)
		switch {
		case err == nil:
			u.adopt(ParseManifest(text))
		case errors.Is(err, errTooLong):
			u.Corrupt = fmt.Errorf("it %w", err)
		case !v.cutOff(ctx, manifest.Path):
			return objectError(manifest.Path, err)
		}
	}
	u.looked = true
	return nil
}

// cutOff reports whether a read may have failed because an archive ends there. That
// is said of the archive, and what comes before the cut is still read.
func (v *View) cutOff(ctx context.Context, path string) bool {
	return ctx.Err() == nil && v.Tree.Incomplete(path)
}

func (u *RemoteSegment) adopt(contents *ParsedManifest, err error) {
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		u.Unsupported, u.End = err, u.Base
		return
	case err != nil:
		u.Corrupt = err
		return
	}
	if d := contents.Described; d != nil {
		if d.Base != u.Base {
			u.Corrupt = fmt.Errorf("it describes a segment that starts at offset %d", d.Base)
			return
		}
		u.End, u.Epochs = d.End, d.Epochs
	}
	if u.Manifest, u.chunks = contents, contents.chunks; contents.Encrypted {
		u.Unsupported, u.End = ErrEncrypted, max(u.End, u.Base)
	}
}

// lookLate is for an upload that a sketch has passed over, and that is opened after all.
func (v *View) lookLate(ctx context.Context, u *RemoteSegment) error {
	u.cutting.Lock()
	defer u.cutting.Unlock()
	if u.looked {
		return nil
	}
	return v.Describe(ctx, u)
}

// Describe finds out what one upload holds, and so makes it readable.
func (v *View) Describe(ctx context.Context, u *RemoteSegment) error {
	if err := v.look(ctx, u); err != nil || u.Metadata() != nil {
		return err
	}
	return v.measure(ctx, u, false)
}

// objectError names the object, unless the store has.
func objectError(path string, err error) error {
	if pathErr, named := errors.AsType[*fs.PathError](err); err == nil || named && strings.HasPrefix(path, pathErr.Path) {
		return err
	}
	return &fs.PathError{Op: "read", Path: path, Err: err}
}

// measure finds a log's end from its last batches, or its end and its epochs from all.
func (v *View) measure(ctx context.Context, u *RemoteSegment, whole bool) error {
	if u.Unsupported != nil || !u.Has(Log) || u.scanned || u.measured && !whole {
		return nil
	}
	if u.Manifest == nil && u.ID != "" && !u.measured {
		if err := v.findCompression(ctx, u); err != nil && !v.cutOff(ctx, u.Path(Log)) {
			return objectError(u.Path(Log), err)
		}
	}
	log, err := v.openLog(ctx, u)
	if errors.Is(err, errors.ErrUnsupported) {
		u.Unsupported, u.End = err, max(u.End, u.Base)
		return nil
	}
	if err != nil {
		return objectError(u.Path(Log), err)
	}
	defer closeRead(log)
	from := int64(0)
	if !whole {
		from = v.indexed(ctx, u, log, math.MaxInt64)
	}
	u.measured, u.scanned = true, from == 0
	if err := v.scan(ctx, u, log, from); err != nil && !v.cutOff(ctx, u.Path(Log)) {
		return objectError(u.Path(Log), err)
	}
	return nil
}

func (v *View) findCompression(ctx context.Context, u *RemoteSegment) error {
	object, err := v.Tree.Open(ctx, u.Path(Log))
	if err != nil {
		return err
	}
	defer closeRead(object)
	size := object.Info().Size()
	head, err := readRange(object, 0, min(size, int64(len(zstdMagic))))
	if err == nil && bytes.Equal(head, zstdMagic) {
		u.chunks, err = findChunks(object, size)
	}
	return err
}

func (v *View) scan(ctx context.Context, u *RemoteSegment, log store.File, from int64) error {
	var epochs epoch.History
	end, last := u.Base-1, decode.Extent{}
	err := v.pieces(ctx, u, log, from, func(piece *decode.Extent) bool {
		if last = *piece; !piece.Sound() {
			return true
		}
		end = piece.LastOffset
		// No CRC covers an epoch, so one that the next batch takes back was never real.
		for epochs.Last() > piece.LeaderEpoch && len(epochs) > 1 && epochs[len(epochs)-2].Epoch == piece.LeaderEpoch {
			epochs = epochs[:len(epochs)-1]
		}
		if u.loneEpoch = piece.LeaderEpoch > epochs.Last(); u.loneEpoch {
			epochs = append(epochs, epoch.Entry{Epoch: piece.LeaderEpoch, Start: piece.BaseOffset})
		}
		return true
	})
	u.endsWell = last.Sound() && err == nil
	if u.Metadata() != nil {
		u.End = max(u.Base, min(u.End, end))
		return err
	}
	// The log is uploaded first, so it is whole if any other part is there.
	if u.Torn = last.Kind == decode.Torn && u.ID != "" && len(u.Objects) == 1; u.Torn {
		u.cutAt = last.Position
	}
	if u.End, u.Epochs = end, epochs; end < u.Base && u.cutAt != 0 && log.Info().Size() > 0 {
		// A log with no sound batch must still be read, to be reported.
		u.End = u.Base
	}
	return err
}

// pieces scans a log until visit has had enough. What is wrong with its bytes is for the walk to say.
func (v *View) pieces(ctx context.Context, u *RemoteSegment, file store.File, from int64, visit func(*decode.Extent) bool) error {
	log := decode.Log{Data: file, Size: file.Info().Size(), From: from, Named: true, Base: u.Base}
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

// indexed is the start of a batch below offset, near it if the index can be believed.
func (v *View) indexed(ctx context.Context, u *RemoteSegment, log store.File, offset int64) (position int64) {
	// An index that cannot be read only costs time.
	data, _, _ := v.readPart(ctx, u, OffsetIndex)
	offsets := index.NewOffsets(bytes.NewReader(data), int64(len(data)), u.Base)
	i := offsets.Last(func(e index.OffsetEntry) bool { return e.Offset < offset && e.Position < log.Info().Size() })
	if i < 0 || offsets.At(i).Position <= 0 {
		return 0
	}
	entry := offsets.At(i)
	_ = v.pieces(ctx, u, log, entry.Position, func(piece *decode.Extent) bool {
		if piece.Sound() && piece.BaseOffset <= entry.Offset {
			position = entry.Position
		}
		return false
	})
	return position
}

// cutPosition is where the batches from u.until on begin.
func (v *View) cutPosition(ctx context.Context, u *RemoteSegment, log store.File) (int64, error) {
	u.cutting.Lock()
	defer u.cutting.Unlock()
	if u.cutAt >= 0 {
		return u.cutAt, nil
	}
	position := log.Info().Size()
	err := v.pieces(ctx, u, log, v.indexed(ctx, u, log, u.until), func(piece *decode.Extent) bool {
		switch {
		case !piece.Sound():
			return true
		case piece.BaseOffset >= u.until:
			position = piece.Position
		case piece.LastOffset >= u.until-1:
			position = piece.End()
		default:
			return true
		}
		return false
	})
	if err == nil {
		u.cutAt = position
	}
	return position, err
}
