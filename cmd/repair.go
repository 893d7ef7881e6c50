package cmd

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"

	"github.com/spf13/cobra"

	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/recovery"
	"kseg/internal/repair"
	"kseg/internal/sidefile"
)

type repairOptions struct {
	writeFlags
	// choices are the user's decisions about a cluster: its lost nodes, its voters, and whether to rebuild its metadata.
	choices                recovery.Choices
	startup                startupFlags
	clusterID, directoryID string
	nodeID                 optionalInt
	// remote has the paths of tiered storage.
	remote []string
}

func init() { commands = append(commands, (*app).repairCommand) }

func (a *app) repairCommand() *cobra.Command {
	var o repairOptions
	command := &cobra.Command{
		Use: "repair LOGDIR... --to DIR", Short: "How do I get this broker back with the least loss?", SuggestFor: []string{"fix", "mend"},
		Long: `How do I get this broker back with the least loss?

Turns verify's remedies into one plan for a node. Give all its log directories,
with the broker stopped. They are not changed: DIR gets the new files and
plan.json. kseg apply carries the plan out, and kseg undo takes it back.

Given all nodes of a stopped cluster, or their inventories, the plan brings
back the quorum, fills holes from other replicas, and makes the best one lead.

Exit code 0 means that nothing is lost, or that there is nothing to do; 1 that
something is lost, or that an error remains; 2 that there is no plan yet.`,
		Example: `  kseg repair /var/lib/kafka/data --dry-run
  kseg repair /var/lib/kafka/data --to /tmp/rescue/plan`,
		Annotations: mainRowAnnotation("step"),
		Args:        checkArgCount(1, 0),
		RunE:        func(command *cobra.Command, args []string) error { return a.runRepair(command.Context(), &o, args) },
	}
	a.addWriteFlags(command, &o.writeFlags, "directory for the plan")
	flags := command.Flags()
	flags.StringVar(&o.clusterID, "cluster-id", "", "the cluster's `ID`, for a meta.properties that is lost")
	flags.StringVar(&o.directoryID, "directory-id", "", "the log directory's `ID`, for a meta.properties that is lost")
	o.nodeID.define(command, "node-id", "", parseCount, "the node's id, `N`, for a meta.properties that is lost")
	flags.StringArrayVar(&o.remote, "remote", nil, "read the tiered storage at `PATH` where the disks do not say when an aborted transaction began")
	a.addStartupOnly(command)
	flags.Func("lost-node", "the disks of node `N` are gone for good; may be repeated", func(text string) error {
		id, err := parseInt32(text)
		o.choices.LostNodes = append(o.choices.LostNodes, id)
		return err
	})
	flags.BoolVar(&o.choices.RebuildMetadata, "rebuild-metadata", false, "take the topics that no metadata log has from their directories")
	flags.Func("voters", "a dynamic quorum's voters, as `ID@HOST:PORT,...`", func(text string) (err error) {
		o.choices.Voters, err = recovery.ParseVoters(text)
		return err
	})
	o.startup.define(command)
	return command
}

// identity checks and returns the ids that were given for a meta.properties that is lost.
func (o *repairOptions) identity() (identity sidefile.Identity, err error) {
	if o.nodeID.or(0) > math.MaxInt32 {
		return identity, errors.New("--node-id is too large")
	}
	identity.NodeID = int32(o.nodeID.or(-1))
	if identity.ClusterID, err = parseUUIDFlag("cluster-id", o.clusterID); err == nil {
		identity.DirectoryID, err = parseUUIDFlag("directory-id", o.directoryID)
	}
	return identity, err
}

func (a *app) runRepair(ctx context.Context, o *repairOptions, args []string) error {
	identity, err := o.identity()
	if err = errors.Join(err, o.checkDestination("kseg repair /var/lib/kafka/data --to /root/plan")); err != nil {
		return err
	}
	var found logdir.Found
	args, inventories := a.readInventories(args)
	if len(args) > 0 {
		found = a.findLogDirs(ctx, args).Found
	}
	if a.report.Failures > 0 {
		return nil
	}
	options := repair.Options{Options: a.prepareRebuild(&o.writeFlags, found, 1), Target: o.target, Choices: o.choices, Identity: identity}
	if options.Startup, err = a.readStartup(ctx, &o.startup); err != nil {
		return err
	}
	if len(o.remote) > 0 {
		options.WithRemote = func(p *logdir.Partition) (*logdir.Partition, error) {
			joined := input.Find(a.inputs(ctx), []string{p.Dir}, input.Options{Remote: o.remote, Keys: a.scope.Keys}).Load()
			if len(joined.Failures) > 0 {
				return nil, joined.Failures[0]
			}
			return cmp.Or(append(joined.Partitions, p)...), nil
		}
	}
	// Without the path, the plan's scripts still find kseg on the PATH.
	options.Executable, _ = os.Executable()
	var plan *repair.Plan
	if len(inventories) > 0 {
		plan, err = repair.FromInventories(ctx, options, a.inputs(ctx), found, inventories)
	} else {
		plan, err = repair.Run(ctx, options, a.inputs(ctx), found)
	}
	a.printer.StopProgress()
	if needs, asked := errors.AsType[recovery.NeededFilesError](err); asked {
		return errors.Join(a.printer.NeededFiles(needs, len(found.LogDirs)), a.printer.NoPlan(a.report.Tally, options.DryRun), err)
	} else if refusal, refused := errors.AsType[*repair.NoSafePlan](err); refused {
		return errors.Join(a.report.Findings(refusal.Findings), a.printer.NoPlan(a.report.Tally, options.DryRun), err)
	} else if err != nil {
		return err
	}
	if a.foundProblem = !plan.OK(); len(plan.Steps) > 0 && !options.DryRun {
		a.setWrittenNotice(options.Dir, plan.Lost || plan.MayBeLost)
	}
	if err := a.printer.Steps(plan.Steps); err != nil {
		return err
	}
	if err := a.report.Findings(plan.Findings); err != nil {
		return err
	}
	return a.printer.Planned(plan, a.report.Tally, options.Dir, options.DryRun)
}
