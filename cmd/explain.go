package cmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"kseg/internal/display"
	"kseg/internal/explain"
	"kseg/internal/locate"
)

type explainOptions struct {
	offset, position optionalInt
	display.Decoding
}

func init() { commands = append(commands, (*app).explainCommand) }

func (a *app) explainCommand() *cobra.Command {
	var o explainOptions
	command := &cobra.Command{
		Use: "explain FILE (--offset N | --position P)", Short: "What does each byte of this batch mean?", SuggestFor: []string{"hex", "hexdump"},
		Long: `What does each byte of this batch mean?

Shows one batch as hex beside its meaning, down to attribute bits and each
record's varints, with the bytes that the CRC covers. It works on a damaged
batch as far as the bytes allow. With --offset, FILE may be a partition.`,
		Example: `  kseg explain orders-0/00000000000000000000.log --position 0
  kseg explain orders-0 --offset 186`,
		Annotations: mainRowAnnotation("field"),
		Args:        checkArgCount(1, 1),
		RunE:        func(command *cobra.Command, args []string) error { return a.runExplain(command.Context(), &o, args[0]) },
	}
	o.offset.define(command, "offset", "", parseCount, "the batch that holds offset `N`")
	o.position.define(command, "position", "", parseCount, "the batch that holds byte `P`")
	addSecretsFlag(command, &o.ShowSecrets)
	markSeekFlags(command, "offset", "position")
	return command
}

func (a *app) runExplain(ctx context.Context, o *explainOptions, path string) error {
	if err := requireOneOf(o.offset, o.position, "--offset and --position", "kseg explain 00000000000000000000.log --position 766"); err != nil {
		return err
	}
	partitions := a.loadLogs(ctx, path).Partitions
	switch {
	case len(partitions) == 0:
		return nil
	case len(partitions) > 1:
		return fmt.Errorf("%s: holds %d partitions; name one, or one log file", path, len(partitions))
	case o.position.isSet && len(partitions[0].Segments) > 1:
		return fmt.Errorf("%s: holds several logs; --position needs one, such as %s", path, partitions[0].Segments[0].Path)
	}
	target := explain.Target{Value: o.offset.or(o.position.value), ByPosition: o.position.isSet}
	batch, err := explain.Find(ctx, locate.Seeker{Options: a.walkOptions().Options, Decoding: o.Decoding}, partitions[0], target)
	if _, missing := errors.AsType[*explain.NotFoundError](err); missing {
		a.printer.Notice(err.Error())
		a.foundProblem = true
		return nil
	}
	if err != nil {
		return err
	}
	a.report.count(batch.Findings)
	a.foundProblem = a.report.incomplete
	return a.printer.Explained(batch, o.position.or(-1))
}
