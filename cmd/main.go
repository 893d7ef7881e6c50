// Package cmd is kseg's command line: one file a command, with its flags, its wiring and its exit code. It is above
// every other package.
//
// It is not offered as a library: its exported names may change in any release.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"kseg/cmd/dumplog"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/output"
)

// The exit codes. The last two are what a shell reports for SIGINT and SIGPIPE.
const (
	exitOK           = 0
	exitProblemFound = 1
	exitError        = 2
	exitInterrupted  = 130
	exitBrokenPipe   = 141
)

// Streams are a run's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	// Disk stands in for the local disk, unless it is nil.
	Disk store.Store
}

// Main runs kseg as a process, and returns its exit code. args includes the program's name.
func Main(args []string) int {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	// Under nohup, a dropped connection is no reason to stop.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	a := &app{Streams: Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, ownsProcess: true, gc: newGCTuner()}
	done := make(chan int, 1)
	go func() { done <- a.run(ctx, args) }()

	var received os.Signal
	select {
	case code := <-done:
		return code
	case received = <-signals:
	}
	// The work may be stuck on a pipe or a failing disk, so the wait for it is short, unless it has files of its own to
	// remove.
	cancel()
	gracePeriod := 200 * time.Millisecond
	if a.writing.Load() {
		gracePeriod = time.Minute
	}
	select {
	case code := <-done:
		if a.writing.Load() && code < exitError {
			return code
		}
	case <-signals:
	case <-time.After(gracePeriod):
	}
	if !a.following.Load() {
		fmt.Fprintln(os.Stderr, "kseg: interrupted; the result is incomplete")
	}
	if number, numbered := received.(syscall.Signal); numbered {
		return 128 + int(number)
	}
	return exitInterrupted
}

// Run runs one command line within this process, and returns its exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	return (&app{Streams: streams}).run(ctx, args)
}

// app is one run of the command line.
type app struct {
	Streams
	common commonFlags
	// printer is replaced once the flags are known.
	printer *output.Printer
	// files opens the inputs. It is nil until they are set up.
	files *logdir.Files
	// report counts and prints the findings and failures.
	report reporter
	// scope says what to take from the paths, such as which topics and which node.
	scope input.Options
	// allReplicas has every replica of a partition read, and not only the best.
	allReplicas bool
	startupOnly startupOnlyFlag
	// writtenNotice describes the directory that a command has finished writing. An error in
	// printing the report must not then give the exit code for "nothing was written".
	writtenNotice string
	// foundProblem asks for exit code 1: the command found damage or divergence, or did not find its target.
	foundProblem bool
	// ownsProcess says that this run is the whole process, and so may set GOMAXPROCS.
	ownsProcess bool
	gc          *gcTuner
	// writing says that the command writes files, so that after a signal it gets time to clean up.
	writing atomic.Bool
	// following says that dump --follow runs, whose usual end is a signal.
	following atomic.Bool
}

func (a *app) run(ctx context.Context, args []string) int {
	a.replacePrinter(output.Formats[0], output.Options{Width: -1})
	defer a.closeInputs()
	if dropInArgs, isDropIn := dumpLogArgs(args); isDropIn {
		code, err := dumplog.Run(ctx, dropInArgs, a.printer, dumplog.Host{Files: a.inputs(ctx), Help: a.dumpLogHelp, Version: versionLine, Similar: similarNames})
		return max(code, a.finish(ctx, err))
	}
	root := a.rootCommand()
	registerCompletions(root, args[1:])
	root.SetIn(a.In)
	root.SetOut(a.printer)
	root.SetErr(a.Err)
	root.SetArgs(append([]string{}, args[1:]...))
	return a.finish(ctx, root.ExecuteContext(ctx))
}

// dumpLogArgs recognises the three ways to ask for kafka-dump-log.sh, whose flags
// are not cobra's kind.
func dumpLogArgs(args []string) ([]string, bool) {
	program, args := strings.ToLower(filepath.Base(args[0])), args[1:]
	switch {
	case strings.HasPrefix(program, "kafka-dump-log"):
		return args, true
	case len(args) == 0:
		return nil, false
	case args[0] == "dump-log":
		return args[1:], true
	}
	return args, strings.HasPrefix(args[0], "-") && slices.ContainsFunc(args, dumplog.IsFilesFlag)
}

// finish closes the printer, prints err if there is one, and returns the exit code.
func (a *app) finish(ctx context.Context, err error) int {
	if flushErr := a.printer.Close(err == nil); err == nil {
		err = flushErr
	}
	if err == nil && a.report.Failures == 0 && a.writtenNotice == "" {
		err = a.unreportedFailure()
	}
	switch {
	case err != nil && a.writtenNotice != "":
		a.printer.Notice(a.writtenNotice + ", but the report was not: " + err.Error())
	case err != nil && ctx.Err() != nil:
		return exitInterrupted
	case isBrokenPipe(err):
		return exitBrokenPipe
	case err != nil:
		a.printer.Notice(err.Error())
		return exitError
	case a.report.Failures > 0:
		return exitError
	}
	if a.foundProblem {
		return exitProblemFound
	}
	return exitOK
}

func isBrokenPipe(err error) bool {
	// Windows has two errors of its own for a broken pipe.
	const windowsBrokenPipe, windowsNoData = 109, 232
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EPIPE || filepath.Separator == '\\' && (errno == windowsBrokenPipe || errno == windowsNoData)
}
