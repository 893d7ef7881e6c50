package cmd

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/replay/txn"
	"kseg/internal/verify"
)

// writeFlags are those of the commands that write a directory.
type writeFlags struct {
	// target holds --to and --dry-run.
	target     rebuild.Target
	lostMarker lostMarkerFlag
}

// lostMarkerFlag is --lost-marker: the outcomes that the user gives to transactions whose marker is lost.
type lostMarkerFlag struct{ rebuild.GivenOutcomes }

func (lostMarkerFlag) String() string { return "" }
func (lostMarkerFlag) Type() string   { return "OUTCOME" }

func (a *app) addWriteFlags(command *cobra.Command, f *writeFlags, what string) {
	f.lostMarker.GivenOutcomes, f.target.Disk = rebuild.GivenOutcomes{}, rebuild.LocalDisk{}
	flags := command.Flags()
	flags.StringVar(&f.target.Dir, "to", "", "the new "+what+", `DIR`")
	flags.BoolVar(&f.target.DryRun, "dry-run", false, "report without writing")
	flags.Var(f.lostMarker, rebuild.LostMarkerFlag, "the `OUTCOME` of transactions whose marker is lost, if no file has it: "+
		"commit, abort or open; for one of them, orders-0@120=abort; may be repeated")
	completeWith(command, rebuild.LostMarkerFlag, "commit", "abort", "open")
}

func (f *writeFlags) checkDestination(example string) error {
	if f.target.Dir == "" && !f.target.DryRun {
		return errors.New("give --to or --dry-run, as in: " + example)
	}
	return nil
}

// prepareRebuild returns the options that repair and salvage share. It marks the run as one that writes, unless it is
// a dry run, and starts the progress bar for reading the partitions passes times.
func (a *app) prepareRebuild(f *writeFlags, found logdir.Found, passes int64) rebuild.Options {
	a.writing.Store(!f.target.DryRun)
	options := verify.Options{Options: a.startProgress(found.Partitions, passes), StartupOnly: a.startupOnly.given, Now: time.Now()}
	return rebuild.Options{Options: options, GivenOutcomes: f.lostMarker.GivenOutcomes, Coordinator: txn.NewCoordinator(options.Options, found, nil)}
}

// setWrittenNotice keeps a sentence that says that dir was written, and whether data was lost. It is printed only if
// printing the report fails.
func (a *app) setWrittenNotice(dir string, lost bool) {
	if a.writtenNotice = dir + " was written, and nothing was lost"; lost {
		a.writtenNotice = dir + " was written, with a loss of data that --dry-run lists"
	}
}
