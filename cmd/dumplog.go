package cmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"kseg/cmd/dumplog"
)

// dumpLogCommand is there for help, completion and man pages. The command itself
// is run before cobra sees its flags: see dumpLogArgs.
func dumpLogCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "dump-log --files FILE[,FILE...]", Short: "What would kafka-dump-log.sh print?",
		Long: `What would kafka-dump-log.sh print?

Takes the flags of Kafka 4.3's tool, and gives its output and exit codes, less
its false alarms and its crashes on healthy files. "kseg --files ..." does the
same, and so does kseg when it is linked as kafka-dump-log or kafka-dump-log.sh.
Like that tool, it exits 0 on most damage: to check files, use kseg verify.`,
		Example: `  kseg dump-log --files orders-0/00000000000000000000.log --print-data-log
  kseg --files orders-0/00000000000000000000.index --verify-index-only`,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("dump-log must come first, as in: kseg dump-log --files FILE")
		},
	}
	command.Flags().SortFlags = false
	for _, flag := range dumplog.Flags {
		if flag.Argument == dumplog.NoArgument {
			command.Flags().Bool(flag.Name, false, flag.Usage)
		} else {
			command.Flags().String(flag.Name, "", flag.Usage)
		}
	}
	return command
}

func (a *app) dumpLogHelp() string {
	var help strings.Builder
	root := a.rootCommand()
	root.SetOut(&help)
	command, _, _ := root.Find([]string{"dump-log"})
	command.HelpFunc()(command, nil)
	return help.String()
}
