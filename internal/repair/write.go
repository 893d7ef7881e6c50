package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"kseg/decode"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/repair/script"
	"kseg/internal/store"
)

const (
	// copyStep is small enough for the bytes to stay in the processor's cache between reading, summing and writing.
	copyStep  = 256 << 10
	copySteps = 8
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
	if err := cmp.Or(d.writeFiles(stage), d.checkUnchanged(), p.inputs.Failure()); err != nil {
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

func (d *draft) writeFiles(stage *rebuild.Stage) error {
	var whole []newFile
	spliced := map[*script.Content]bool{}
	for _, file := range d.news {
		if d.splices(file) {
			done, err := d.splice(stage, file)
			if err != nil {
				return err
			}
			// One that could not be summed is not tried again.
			if spliced[&file.step.Old] = true; done {
				continue
			}
		}
		whole = append(whole, file)
	}
	group, ctx := errgroup.WithContext(d.ctx)
	group.Go(func() error {
		return d.sumOlds(ctx, slices.DeleteFunc(slices.Clone(d.olds), func(old oldFile) bool { return spliced[old.content] }))
	})
	group.Go(func() error { return d.writeNews(ctx, stage, whole) })
	return group.Wait()
}

// unsummable is true of a file that goes by its size, such as one with a bad sector.
func unsummable(err error) bool { return decode.IsMediaError(err) || errors.Is(err, fs.ErrPermission) }

func (d *draft) sumOlds(ctx context.Context, olds []oldFile) error {
	buffers := [][]byte{make([]byte, copyStep)}
	for _, old := range olds {
		file, err := d.disk.Open(ctx, old.path)
		if err == nil {
			var content script.Content
			if content, err = sum(ctx, file, buffers, func([]byte) {}); err == nil {
				*old.content = content
			}
		}
		if err != nil && !unsummable(err) {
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

func (d *draft) writeNews(ctx context.Context, stage *rebuild.Stage, news []newFile) error {
	buffers := slices.Collect(slices.Chunk(make([]byte, copySteps*copyStep), copyStep))
	for _, file := range news {
		if err := d.writeNew(ctx, stage, file, buffers); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) writeNew(ctx context.Context, stage *rebuild.Stage, file newFile, buffers [][]byte) error {
	staged, err := stage.Create(file.name)
	if err != nil {
		return err
	}
	defer staged.Abandon()
	// apply.sh holds each file against its checksum, and syncs it where it goes.
	staged.Unsynced = true
	source, err := file.data.Open(ctx, file.name)
	if err != nil {
		return logdir.InputError(file.model, err)
	}
	// One part is being written and one read, so the others can wait.
	parts := make(chan []byte, len(buffers)-2)
	group, reading := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer close(parts)
		file.step.New, err = sum(reading, source, buffers, func(part []byte) {
			select {
			case parts <- part:
			case <-reading.Done():
			}
		})
		if err != nil {
			return logdir.InputError(file.model, err)
		}
		return nil
	})
	group.Go(func() error {
		for part := range parts {
			if _, err := staged.Write(part); err != nil {
				return err
			}
		}
		return nil
	})
	if err := cmp.Or(group.Wait(), context.Cause(ctx)); err != nil {
		return err
	}
	return staged.Finish(d.infoFor(file))
}

// infoFor keeps the records no more open to others in the plan than they are on the disk.
func (d *draft) infoFor(file newFile) fs.FileInfo {
	mode := fs.FileMode(0o644)
	if old, err := d.disk.Stat(d.ctx, file.model); err == nil {
		mode = old.Mode().Perm() | 0o400
	}
	return store.NewInfo("", 0, mode, file.data.Modified)
}

// sum is sumRange of a whole file, which it closes.
func sum(ctx context.Context, file store.File, buffers [][]byte, handOn func([]byte)) (script.Content, error) {
	defer func() { _ = file.Close() }() // It was only read.
	checksum, err := sumRange(ctx, file, 0, file.Info().Size(), buffers, handOn)
	return checksum.Content(), err
}

// sumRange reads into the buffers in turn, and hands on each part.
func sumRange(ctx context.Context, file store.File, from, until int64, buffers [][]byte, handOn func([]byte)) (checksum script.Checksum, err error) {
	for at := from; at < until; at += copyStep {
		part := buffers[at/copyStep%int64(len(buffers))][:min(until-at, copyStep)]
		if n, err := file.ReadAt(part, at); n < len(part) || ctx.Err() != nil {
			return checksum, cmp.Or(context.Cause(ctx), err)
		}
		_, _ = checksum.Write(part) // It cannot fail.
		handOn(part)
	}
	return checksum, nil
}
