package cmd

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// offerWords has the shell complete a flag's value with these words, and not with files.
func offerWords(command *cobra.Command, name string, words ...string) {
	annotate(command, name, wordsAnnotation, words...)
}

// registerWords hands the words to cobra if a shell is asking. Cobra keeps them in a
// global, which would keep each run in memory until the process ends.
func registerWords(root *cobra.Command, args []string) {
	if len(args) == 0 || !strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		return
	}
	for _, command := range root.Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if words, offered := flag.Annotations[wordsAnnotation]; offered {
				// It fails only for a flag that is missing or already registered.
				_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
			}
		})
	}
}
