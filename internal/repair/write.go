package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"kseg/decode"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/repair/script"
	"kseg/internal/store"
)

const (
	// copyStep is small enough for the bytes to stay in the processor's cache between reading, summing and writing.
	copyStep = 256 << 10
	// fileOverhead is the room that a file may take beyond its size, and in the scripts.
	fileOverhead = 8 << 10
)

// write turns the overlay into steps, and unless this is a dry run into the plan's directory.
func (p *planner) write() error {
	d, err := p.draft()
	if err = cmp.Or(p.inputs.Failure(), err); err != nil || len(p.Steps) == 0 {
		return err
	}
	if p.options.Dir != "" {
		err = p.options.CheckRoom(p.Needs + int64(len(p.Steps)+8)*fileOverhead)
	}
	if err != nil || p.options.DryRun {
		return err
	}
	stage, err := p.options.NewStage()
	if err != nil {
		return err
	}
	defer stage.Discard()
	group, ctx := errgroup.WithContext(p.ctx)
	group.Go(func() error { return d.sumOlds(ctx) })
	group.Go(func() error { return d.writeNews(ctx, stage) })
	if err := cmp.Or(group.Wait(), d.checkUnchanged(), p.inputs.Failure()); err != nil {
		return err
	}
	for _, f := range p.Findings {
		d.script.Notes = append(d.script.Notes, fmt.Sprintf("%s-%d: %s", f.Topic, f.Partition, f.Message))
	}
	executable := store.NewInfo("", 0, 0o755, p.started)
	if err := stage.Write("apply.sh", d.script.Apply(), executable); err != nil {
		return err
	}
	if err := stage.Write("undo.sh", d.script.Undo(), executable); err != nil {
		return err
	}
	return stage.Publish(p.ctx, nil)
}

func (d *draft) sumOlds(ctx context.Context) error {
	buffer := make([]byte, copyStep)
	for _, old := range d.olds {
		file, err := d.disk.Open(ctx, old.path)
		if err == nil {
			var content script.Content
			if content, err = sum(ctx, file, io.Discard, buffer); err == nil {
				*old.content = content
			}
		}
		// A file with a bad sector goes by its size.
		if err != nil && !decode.IsMediaError(err) && !errors.Is(err, fs.ErrPermission) {
			return logdir.InputError(old.path, err)
		}
	}
	return nil
}

// checkUnchanged keeps the checksums from vouching for other bytes than the plan was made from.
func (d *draft) checkUnchanged() error {
	for _, old := range d.olds {
		now, err := d.disk.Stat(d.ctx, old.path)
		if err == nil && !store.Unchanged(old.info, now) {
			err = rebuild.ErrChanged
		}
		if err != nil {
			return logdir.InputError(old.path, err)
		}
	}
	return nil
}

// errWriter tells a fault in writing from one in reading.
type errWriter struct {
	io.Writer
	err error
}

func (w *errWriter) Write(p []byte) (n int, _ error) {
	n, w.err = w.Writer.Write(p)
	return n, w.err
}

func (d *draft) writeNews(ctx context.Context, stage *rebuild.Stage) error {
	buffer := make([]byte, copyStep)
	for _, file := range d.news {
		if err := d.writeNew(ctx, stage, file, buffer); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) writeNew(ctx context.Context, stage *rebuild.Stage, file newFile, buffer []byte) error {
	staged, err := stage.Create(file.name)
	if err != nil {
		return err
	}
	defer staged.Abandon()
	out := &errWriter{Writer: staged}
	source, err := file.data.Open(ctx, file.name)
	if err == nil {
		*file.content, err = sum(ctx, source, out, buffer)
	}
	if err != nil {
		return cmp.Or(out.err, logdir.InputError(file.model, err))
	}
	// The records are no more open to others in the plan than they are on the disk.
	mode := fs.FileMode(0o644)
	if old, err := d.disk.Stat(ctx, file.model); err == nil {
		mode = old.Mode().Perm() | 0o400
	}
	return staged.Finish(store.NewInfo("", 0, mode, file.data.Modified))
}

// sum copies a whole file to w, closes it, and gives its checksum.
func sum(ctx context.Context, file store.File, w io.Writer, buffer []byte) (script.Content, error) {
	defer func() { _ = file.Close() }() // It was only read.
	var checksum script.Checksum
	for at, size := int64(0), file.Info().Size(); at < size; at += int64(len(buffer)) {
		part := buffer[:min(size-at, int64(len(buffer)))]
		if n, err := file.ReadAt(part, at); n < len(part) {
			return "", err
		}
		_, _ = checksum.Write(part) // It cannot fail.
		if _, err := w.Write(part); err != nil || ctx.Err() != nil {
			return "", cmp.Or(err, context.Cause(ctx))
		}
	}
	return checksum.Content(), nil
}
