package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"

	"kseg/decode"
	"kseg/internal/logdir"
	"kseg/internal/plan"
	"kseg/internal/rebuild"
	"kseg/internal/store"
)

// fileOverhead is the room that a file may take beyond its size, with its step in plan.json.
const fileOverhead = 8 << 10

// writePlan turns the overlay into steps, and unless this is a dry run into the plan's directory.
func (p *planner) writePlan() error {
	d, err := p.newDraft()
	if err = cmp.Or(p.inputs.Failure(), err); err != nil || len(p.Steps) == 0 {
		return err
	}
	return d.writeDir()
}

// writeDir checks for room and, unless this is a dry run, writes the plan's directory.
func (d *draft) writeDir() (err error) {
	if d.options.Dir != "" {
		err = d.options.CheckRoom(d.NewBytes + int64(max(len(d.Steps), len(d.newFiles))+8)*fileOverhead)
	}
	if err != nil || d.options.DryRun {
		return err
	}
	stage, err := d.options.NewStage()
	if err != nil {
		return err
	}
	defer stage.Discard()
	group, ctx := errgroup.WithContext(d.ctx)
	group.Go(func() error { return d.checksumOldFiles(ctx) })
	group.Go(func() error { return d.writeNewFiles(ctx, stage) })
	if err := group.Wait(); err != nil {
		return err
	}
	if err := d.inputs.Failure(); err != nil {
		return err
	}
	if err := d.writePlanAndScripts(stage); err != nil {
		return err
	}
	return stage.Publish(d.ctx, nil)
}

// writePlanAndScripts writes plan.json, apply.sh and undo.sh.
func (d *draft) writePlanAndScripts(stage *rebuild.Stage) error {
	for _, f := range d.Findings {
		d.planFile.Notes = append(d.planFile.Notes, f.File+": "+f.Message)
	}
	data, err := json.MarshalIndent(d.planFile, "", "\t")
	if err != nil {
		return err
	}
	if err := stage.Write(plan.FileName, append(data, '\n'), store.NewInfo("", 0, 0o600, d.startedAt)); err != nil {
		return err
	}
	for _, command := range []string{"apply", "undo"} {
		text := fmt.Sprintf(scriptTemplate, command, QuoteForShell(d.options.Executable))
		if err := stage.Write(command+".sh", []byte(text), store.NewInfo("", 0, 0o700, d.startedAt)); err != nil {
			return err
		}
	}
	return nil
}

// scriptTemplate is apply.sh or undo.sh. It takes the command, and the path of this program.
const scriptTemplate = `#!/bin/sh
# Runs kseg %[1]s on this directory. plan.json has the steps.
writer=%[2]s
case $0 in /*) plan=$0 ;; *) plan=./$0 ;; esac
exec "${KSEG:-$(command -v kseg || printf %%s "$writer")}" %[1]s "${plan%%/*}" "$@"
`

// QuoteForShell quotes a path for a POSIX shell, unless it needs no quotes.
func QuoteForShell(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if strings.TrimFunc(path, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("/._-", r) }) == "" {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// checksumOldFiles fills in the checksums of oldFiles. A file with an unreadable sector gets none, and is checked by
// its size.
func (d *draft) checksumOldFiles(ctx context.Context) error {
	for _, old := range d.oldFiles {
		if err := d.checksumOldFile(ctx, old); err != nil && !decode.IsMediaError(err) {
			return logdir.InputError(old.path, err)
		}
	}
	return nil
}

func (d *draft) checksumOldFile(ctx context.Context, old oldFile) error {
	file, err := d.inputs.Tree.Open(ctx, old.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	sum, err := plan.Checksum(ctx, file, store.DataEnd(file))
	if err != nil {
		return err
	}
	// The checksum must be of the bytes that the plan was made from.
	now, err := d.inputs.Tree.Stat(ctx, old.path)
	if old.content.Checksum = sum; err == nil && !store.Unchanged(old.info, now) {
		return rebuild.ErrChanged
	}
	return err
}

func (d *draft) writeNewFiles(ctx context.Context, stage *rebuild.Stage) error {
	for _, file := range d.newFiles {
		if err := writeNewFile(ctx, stage, file); err != nil {
			return err
		}
	}
	return nil
}

func writeNewFile(ctx context.Context, stage *rebuild.Stage, file newFile) error {
	source, err := file.data.Open(ctx, file.name)
	if err != nil {
		return logdir.InputError(file.path, err)
	}
	defer func() { _ = source.Close() }() // It was only read.
	staged, err := stage.Create(file.name)
	if err != nil {
		return err
	}
	defer staged.Abandon()
	// apply checks each file and syncs it, many at a time.
	staged.SkipSync = true
	if file.content.Checksum, err = plan.Checksum(ctx, teeReaderAt{source, file.path, staged}, file.content.Size); err != nil {
		return err
	}
	return staged.Finish(store.NewInfo("", 0, 0o600, file.data.Modified))
}

// teeReaderAt writes what is read from it, which must be read in order.
type teeReaderAt struct {
	source      io.ReaderAt
	sourcePath  string
	destination io.Writer
}

func (t teeReaderAt) ReadAt(p []byte, position int64) (int, error) {
	if n, err := t.source.ReadAt(p, position); n < len(p) {
		return n, logdir.InputError(t.sourcePath, err)
	}
	return t.destination.Write(p)
}
