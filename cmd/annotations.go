package cmd

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The keys under which a command declares facts about itself and its flags.
const (
	// rowsAnnotation has the type of the rows that CSV takes. That of a given flag wins over the command's.
	rowsAnnotation = "kseg-rows"
	// seeksAnnotation marks a flag with which only a part of the input is read.
	seeksAnnotation = "kseg-seeks"
	// completionsAnnotation has the words with which a shell completes a flag's value.
	completionsAnnotation = "kseg-words"
	// groupAnnotation has the heading under which the help lists a flag.
	groupAnnotation = "kseg-group"
)

func annotate(command *cobra.Command, flag, key string, values ...string) {
	if err := command.Flags().SetAnnotation(flag, key, values); err != nil {
		panic(err) // Only a flag that is missing gets here.
	}
}

// givenAnnotation returns the annotation of the flags that were given, or "". Of several values, the
// first in the alphabet wins.
func givenAnnotation(command *cobra.Command, key string) (value string) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if values := flag.Annotations[key]; values != nil && (value == "" || values[0] < value) {
			value = values[0]
		}
	})
	return value
}

// mainRowAnnotation declares a command's main type of row, as its Annotations. CSV takes that type by default.
func mainRowAnnotation(rowType string) map[string]string {
	return map[string]string{rowsAnnotation: rowType}
}

// markSeekFlags declares the flags with which a command reads only a part of its input.
func markSeekFlags(command *cobra.Command, flags ...string) {
	for _, flag := range flags {
		annotate(command, flag, seeksAnnotation, "true")
	}
}

// setFlagHeading gives a heading in the help to the flags defined since the last call.
func setFlagHeading(command *cobra.Command, heading string) {
	command.Flags().SortFlags = false
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[groupAnnotation] == nil {
			annotate(command, flag.Name, groupAnnotation, heading)
		}
	})
}

// completeWith has the shell complete a flag's value with these words, and not with files.
func completeWith(command *cobra.Command, name string, words ...string) {
	annotate(command, name, completionsAnnotation, words...)
}

// registerCompletions hands the words to cobra if a shell is asking. Cobra keeps them in a
// global, which would keep each run in memory until the process ends.
func registerCompletions(root *cobra.Command, args []string) {
	if len(args) == 0 || !strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		return
	}
	for _, command := range root.Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if words, offered := flag.Annotations[completionsAnnotation]; offered {
				// It fails only for a flag that is missing or already registered.
				_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
			}
		})
	}
}
