package cmd

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commonFlags are those of every command but dump-log.
type commonFlags struct {
	formatFlags
	maxBatchBytes, jobs optionalInt
}

// commands has the constructor of each command that takes the common flags. Each file adds its own.
var commands []func(*app) *cobra.Command

// Root is the tree of commands, for making man pages and completions.
func Root() *cobra.Command {
	return new(app).rootCommand()
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kseg",
		Short: "Read Apache Kafka's files offline",
		Long: `Read Apache Kafka's files offline, and get a dead cluster's answers and its
brokers back from the disks alone.

A PATH is a file, a partition directory, a log directory or any directory above
those; a tar or zip of one; a tiered-storage bucket; or s3://BUCKET/PREFIX.

Exit code 0 means nothing is wrong; 1 damage, divergence or not found; and
2 wrong usage, or an input that could not be read. Inputs are opened read-only.`,
		Example: `  kseg dump -r /var/lib/kafka/data/orders-0 --tail 20
  kseg verify /var/lib/kafka/data
  kseg find /var/lib/kafka/data/orders-0 --offset 186`,
		SilenceErrors: true, SilenceUsage: true, SuggestionsMinimumDistance: 2,
		Args: cobra.ArbitraryArgs,
		// The flags after a mistyped command are not the mistake to report.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE:               runWithoutCommand,
	}
	root.SetFlagErrorFunc(explainFlagError)
	root.Flags().Bool("version", false, "print the version")
	root.SetUsageFunc(printUsage)

	for _, define := range commands {
		command := define(a)
		setFlagHeading(command, defaultFlagHeading)
		a.addCommonFlags(command)
		setFlagHeading(command, commonGroup)
		root.AddCommand(command)
	}
	root.AddCommand(dumpLogCommand())
	root.SetHelpCommand(helpCommand())
	// This flag lets `kseg -o json dump` find its command.
	root.Flags().StringP("output", "o", "", "")
	root.Flags().Lookup("output").Hidden = true
	return root
}

func (a *app) addCommonFlags(command *cobra.Command) {
	common, flags := &a.common, command.Flags()
	common.define(command)
	common.maxBatchBytes.define(command, "max-batch-bytes", "", parsePositiveSize, "the `SIZE` limit of one batch, stored or decompressed (default 256MiB)")
	common.jobs.define(command, "jobs", "j", parsePositive, "use at most `N` cores (default all)")
	a.addPathFlags(command)
	a.addStoreFlags(command)
	command.PreRunE = func(*cobra.Command, []string) error {
		if err := common.chooseFormat(command); err != nil {
			return err
		}
		a.replacePrinter(common.format, common.options)
		a.startupOnly.offered = flags.Lookup(startupOnlyName) != nil
		if jobs := common.jobs.or(0); a.ownsProcess && jobs > 0 && jobs < int64(runtime.GOMAXPROCS(0)) {
			runtime.GOMAXPROCS(int(jobs))
		}
		flags.Visit(func(flag *pflag.Flag) {
			if value, isInt := flag.Value.(*optionalInt); isInt && value.unitHint(flag.Name) != "" {
				a.printer.Notice(fmt.Sprintf("warning: --%s %d is read as milliseconds, a time in 1970; %s", flag.Name, value.value, value.unitHint(flag.Name)))
			}
		})
		return nil
	}
}
