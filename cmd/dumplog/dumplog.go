// Package dumplog is the dump-log command: kafka-dump-log.sh's flags, checks and
// exit codes, over kseg's scanner. Package kafkatext renders the lines.
//
// Like cmd, it is not offered as a library.
package dumplog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"kseg/format"
	"kseg/index"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/output"
	"kseg/output/kafkatext"
)

// Host is what this command needs from package cmd.
type Host struct {
	// Files opens the inputs.
	Files *logdir.Files
	// Help and Version return the texts of --help and --version.
	Help, Version func() string
	// Similar picks the names that are close to a mistyped one.
	Similar func(typed string, names []string) []string
}

// exitFatal is the JVM's code for an uncaught exception, and Kafka's for wrong usage.
const exitFatal = 1

// fatalError is an error at which Kafka's DumpLogSegments exits. Its text is one line.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func corruptFileError(path string, cause error) error {
	return fatalError{fmt.Errorf("%s: %w; to see all the damage and what to do, run kseg verify %[1]s", path, cause)}
}

func unreadableFileError(path string, err error) error {
	return fatalError{logdir.InputError(path, err)}
}

// dump is one run of the command.
type dump struct {
	options
	ctx    context.Context
	out    *output.Printer
	inputs *logdir.Files
	// mismatches collects what is printed on standard error at the end.
	mismatches mismatches
}

// Run returns Kafka's exit code, and an error only if the output failed or ctx ended.
func Run(ctx context.Context, args []string, out *output.Printer, host Host) (int, error) {
	err := run(ctx, args, out, host)
	if _, isFatal := errors.AsType[fatalError](err); isFatal {
		out.Notice(err.Error())
		return exitFatal, nil
	}
	return 0, err
}

func run(ctx context.Context, args []string, out *output.Printer, host Host) error {
	flags, err := parseFlags(args, host.Similar)
	switch {
	case err != nil:
		return fatalError{err}
	case flags.has("help"):
		_, err := fmt.Fprint(out, host.Help())
		return err
	case flags.has("version"):
		_, err := fmt.Fprintln(out, host.Version())
		return err
	case !flags.has("files"):
		return fatalError{errors.New(`Missing required argument "[files]", as in --files 00000000000000000000.log; --help lists the flags`)} //nolint:staticcheck // Kafka's words.
	}
	d := &dump{ctx: ctx, out: out, inputs: host.Files}
	if d.options, err = flags.options(); err != nil {
		return fatalError{err}
	}
	for _, file := range d.files {
		if err := d.dumpFile(javaPath(file)); err != nil {
			return err
		}
	}
	out.WriteStderr(d.mismatches.String())
	return nil
}

// javaPath is a path as java.io.File keeps it: no doubled separator, and none at the end.
func javaPath(path string) string {
	const separator = string(filepath.Separator)
	path = filepath.FromSlash(path)
	for strings.Contains(path, separator+separator) && filepath.VolumeName(path) == "" {
		path = strings.ReplaceAll(path, separator+separator, separator)
	}
	if len(path) > 1 {
		path = strings.TrimSuffix(path, separator)
	}
	return path
}

// absolutePath follows Java's File.getAbsolutePath, which does not clean the path.
func absolutePath(path string) string {
	dir, err := os.Getwd()
	if filepath.IsAbs(path) || err != nil {
		return path
	}
	return javaPath(store.RealPath(dir) + string(filepath.Separator) + path)
}

func (d *dump) printLine(text string) error {
	_, err := d.out.Write([]byte(text + "\n"))
	return err
}

func (d *dump) dumpFile(path string) error {
	if err := d.printLine("Dumping " + path); err != nil {
		return err
	}
	kind := format.ParseFileName(filepath.Base(path)).Kind
	if kind == format.UnknownFile || filepath.Ext(path) != kind.Extension() {
		d.out.WriteStderr("Ignoring unknown file " + path + "\n")
		return nil
	}
	if kind == format.LogFile || kind == format.KRaftSnapshotFile {
		return d.dumpLog(path, kind)
	}
	p, err := d.findPartition(path)
	switch {
	case kind == format.TxnIndexFile && logdir.IsAbsent(err):
		// Most segments have no .txnindex, and Kafka treats a missing one as empty.
		return nil
	case err != nil:
		return err
	case kind == format.TxnIndexFile:
		return d.dumpTxnIndex(p)
	case kind == format.SnapshotFile:
		return d.dumpProducerSnapshot(path)
	}
	return d.dumpOffsetOrTimeIndex(p)
}

// findPartition returns a partition that has only the file at path, and its segment.
func (d *dump) findPartition(path string) (*logdir.Partition, error) {
	found := input.Resolve(d.inputs, path)
	if len(found.Failures) > 0 {
		return nil, fatalError{found.Failures[0]}
	}
	if found.Partitions[0].RequestedFile == nil {
		return nil, unreadableFileError(path, errors.New("is a directory"))
	}
	return found.Partitions[0], nil
}

func (d *dump) dumpTxnIndex(p *logdir.Partition) error {
	var contents index.Contents
	if err := d.inputs.ReadRequestedIndex(*p.RequestedFile, &contents); err != nil {
		return unreadableFileError(p.Path(), err)
	}
	// Kafka's tool does not recognise padding here, and prints zeros as entries.
	var lines []byte
	for i := range int(contents.Size / index.TxnEntrySize) {
		var entry index.AbortedTxn
		if i < contents.Len() {
			entry = index.ParseAbortedTxn(contents.Entry(i))
		}
		if entry.Version>>8 > 0 {
			return corruptFileError(p.Path(), fmt.Errorf("entry %d has the unknown version %d", i+1, entry.Version))
		}
		lines = kafkatext.AppendAbortedTxn(lines, entry)
	}
	_, err := d.out.Write(lines)
	return err
}

func (d *dump) dumpProducerSnapshot(path string) error {
	producers, _, corrupt, err := d.inputs.ReadSnapshot(path)
	switch crc, _ := errors.AsType[*index.SnapshotCRCError](corrupt); {
	case err != nil:
		return unreadableFileError(path, err)
	case crc != nil:
		d.out.WriteStderr(fmt.Sprintf("Snapshot is corrupt (CRC is no longer valid). Stored crc: %d. Computed crc: %d\n", crc.Stored, crc.Computed))
		producers = nil
	case corrupt != nil:
		d.out.WriteStderr(fmt.Sprintf("Snapshot failed schema validation: %v\n", corrupt))
		producers = nil
	}
	var lines []byte
	for _, producer := range producers {
		lines = kafkatext.AppendProducer(lines, producer)
	}
	_, err = d.out.Write(lines)
	return err
}
