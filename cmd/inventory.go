package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/verify"
)

// checkFlags are those of the commands that verify nodes in order to compare them.
type checkFlags struct {
	// quick skips the records of v2 batches.
	quick bool
	// now stands in for the current time.
	now     optionalInt
	startup startupFlags
}

func (a *app) addCheckFlags(command *cobra.Command, f *checkFlags) {
	f.startup.define(command)
	a.addStartupOnly(command)
	command.Flags().BoolVar(&f.quick, "quick", false, "skip the records of v2 batches; CRCs are still checked")
	f.now.define(command, "now", "", parseTime, "use `TIME` as the current time")
}

// prepareVerify turns the flags into verify's options, and starts the progress bar.
func (a *app) prepareVerify(ctx context.Context, f *checkFlags, found logdir.Found) (verify.Options, error) {
	startup, err := a.readStartup(ctx, &f.startup)
	if err != nil {
		return verify.Options{}, err
	}
	return verify.Options{
		Options: a.startProgress(found.Partitions, 1), Quick: f.quick, StartupOnly: a.startupOnly.given, Now: time.UnixMilli(f.now.orNow()), Startup: startup,
	}, nil
}

func init() { commands = append(commands, (*app).inventoryCommand) }

func (a *app) inventoryCommand() *cobra.Command {
	var flags checkFlags
	var to string
	command := &cobra.Command{
		Use: "inventory LOGDIR... --to FILE", Short: "What does this node hold, in a file small and safe enough to send?",
		Long: `What does this node hold, in a file small and safe enough to send?

Verifies all of one node's log directories, and writes a file that verify and
report take in their place. It is JSON Lines in gzip. It has names, offsets,
times and findings, but no record's key, value or header, and no secret.

Damage does not change the exit code: it is in the file.`,
		Example:     `  kseg inventory /disk1/kafka /disk2/kafka --to /tmp/rescue/inventory.json.gz`,
		Annotations: mainRowAnnotation("inventory"),
		Args:        checkArgCount(1, 0),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runInventory(command.Context(), &flags, to, args)
		},
	}
	command.Flags().StringVar(&to, "to", "", "the new `FILE`, or - for standard output")
	a.addCheckFlags(command, &flags)
	return command
}

func (a *app) runInventory(ctx context.Context, flags *checkFlags, to string, args []string) error {
	if to == "" {
		return errors.New("give --to, as in: kseg inventory /var/lib/kafka/data --to node-1.json.gz")
	}
	if err := a.checkNewFile(ctx, to); err != nil {
		return err
	}
	found := a.findLogDirs(ctx, args)
	nodes := cluster.Nodes(found.LogDirs)
	switch {
	case a.report.Failures > 0:
		return nil
	case len(nodes) == 0:
		return logdir.InputError(finding.JoinFirst(args, 3), errors.New("is not a broker's log directory; give all of log.dirs, and metadata.log.dir"))
	case len(nodes) > 1:
		return fmt.Errorf("%s and %s are of different nodes; take one inventory of each", nodes[0].Dirs[0].Path, nodes[1].Dirs[0].Path)
	}
	options, err := a.prepareVerify(ctx, flags, found.Found)
	if err != nil {
		return err
	}
	node, err := inventory.Take(ctx, options, nodes[0], found.Partitions)
	if err != nil {
		return err
	}
	data, err := node.Encode()
	if err != nil {
		return err
	}
	a.printer.StopProgress()
	a.reportNodeFailures(node)
	if to == "-" {
		_, err = a.printer.Write(data)
		return err
	}
	a.writing.Store(true)
	if err := writeNewFile(to, data); err != nil {
		return logdir.InputError(to, err)
	}
	return a.printer.Inventory(node, to, int64(len(data)))
}

// checkNewFile refuses a --to that an inventory cannot or must not be written to.
func (a *app) checkNewFile(ctx context.Context, path string) error {
	if path == "-" {
		if a.printer.StdoutIsTerminal() {
			return errors.New("an inventory is compressed; send it to a file or a pipe")
		}
		return nil
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s: already exists; --to names a new file", path)
	}
	if err := (rebuild.Target{Dir: path}).Check(ctx); err != nil {
		return err
	}
	// Reading a node can take hours, so a wrong path must fail first.
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return logdir.InputError(filepath.Dir(path), err)
	}
	return nil
}

func writeNewFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

func (a *app) reportNodeFailures(node *inventory.Node) {
	for _, message := range node.Failures {
		a.report.Failure(errors.New(message))
	}
}

// readInventories reads the paths that are inventories, and returns the others.
func (a *app) readInventories(paths []string) (others []string, nodes []*inventory.Node) {
	others = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		if !inventory.IsFile(path) {
			return false
		}
		if a.scope.Filter.Narrows() || a.scope.Node != nil {
			a.reportPathFailure(path, "is the inventory of a whole node, and does not go with --topic, --partition or --node")
			return true
		}
		// Nearly all that is read stays in use, so a heap of twice that would be wasted.
		a.gc.lowerGCPercent(inventoryGCPercent)
		if node, err := inventory.Read(path); err != nil {
			a.report.Failure(err)
		} else {
			nodes = append(nodes, node)
		}
		return true
	})
	return others, nodes
}
