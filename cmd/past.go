package cmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
)

// historyFlags are those of the commands that replay a log into its state.
type historyFlags struct {
	// at is the time whose state is asked for.
	at timeFlag
	// now is the time from which an at such as -1h counts back.
	now optionalInt
	// history asks for the changes in place of the state.
	history bool
}

func (f *historyFlags) define(command *cobra.Command) {
	f.at.define(command, "at", &f.now, "give the state as of `TIME`")
	f.now.defineAsNow(command)
	command.Flags().BoolVar(&f.history, "history", false, "list the changes instead of the state")
	annotate(command, "history", rowsAnnotation, "change")
}

func (o *optionalInt) valueOrNil() *int64 {
	if !o.isSet {
		return nil
	}
	return &o.value
}

// readMetadata replays the metadata log of the cluster in paths, and sets the exit code. The function changed is used
// with --history. The state is nil if no path could be read.
func (a *app) readMetadata(ctx context.Context, paths []string, past *historyFlags, changed func(metadata.Change) error) (*metadata.State, error) {
	found := a.findInternalLogs(ctx, paths...)
	disks, err := cluster.New(found.Found)
	if err != nil || a.report.Failures > 0 && len(found.Partitions)+len(found.LogDirs) == 0 {
		return nil, err
	}
	request := metadata.Request{Reporter: &a.report, At: past.at.valueOrNil()}
	if past.history {
		request.OnChange = changed
	}
	state, err := metadata.Read(ctx, a.walkOptions(), disks, request)
	switch {
	case err != nil:
		return nil, err
	case state == nil:
		return nil, logdir.InputError(finding.JoinFirst(paths, 3), noMetadataLogError(disks))
	}
	a.foundProblem = state.Damaged || state.TooEarly
	return state, nil
}

func noMetadataLogError(disks *cluster.Cluster) error {
	for _, dir := range disks.Dirs {
		if dir.Meta().OfZooKeeper() {
			return errors.New("holds no __cluster_metadata-0: this broker kept its metadata in ZooKeeper")
		}
	}
	return errors.New("holds no __cluster_metadata-0, and none is beside it; give the node's metadata.log.dir, or else the first of its log.dirs")
}
