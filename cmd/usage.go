package cmd

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"kseg/internal/store"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func runWithoutCommand(root *cobra.Command, args []string) error {
	if asked, _ := root.Flags().GetBool("version"); asked {
		_, err := fmt.Fprintln(root.OutOrStdout(), versionLine())
		return err
	}
	if len(args) == 0 {
		return errors.New("name a command, as in: kseg verify PATH; kseg --help lists them")
	}
	args[0] = store.Redact(args[0])
	if similar := root.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	if _, err := os.Stat(args[0]); err == nil {
		return fmt.Errorf("unknown command %q; did you mean kseg dump %[1]s?", args[0])
	}
	return fmt.Errorf("unknown command %q; kseg --help lists them", args[0])
}

func explainFlagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %q %w", invalid.GetFlag().Name, withoutPassword(invalid.GetValue()), invalid.Unwrap())
	}
	if text := err.Error(); strings.Contains(text, "@") {
		// pflag repeats the whole argument, which may be a URL with a password.
		flag, _, _ := strings.Cut(text, "=")
		return fmt.Errorf("%s; see %s --help", withoutPassword(flag), command.CommandPath())
	}
	help := fmt.Sprintf("%s --help lists them", command.CommandPath())
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	}
	name := unknown.GetSpecifiedName()
	if _, statErr := os.Stat("--" + name); statErr == nil {
		return fmt.Errorf("%w; for the path of that name, write ./--%s", err, name)
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if similar := similarNames(name, names); len(similar) > 0 && len(name) > 1 {
		help = "did you mean --" + strings.Join(similar, " or --") + "?"
	}
	return fmt.Errorf("%w; %s", err, help)
}

func withoutPassword(text string) string {
	if strings.Contains(text, "@") {
		return store.Redact(text)
	}
	return text
}

// similarNames returns the names close to typed, by the measure that cobra uses for commands.
func similarNames(typed string, names []string) []string {
	holder := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, name := range names {
		_, lastWord, _ := strings.Cut(name, "-")
		holder.AddCommand(&cobra.Command{Use: name, SuggestFor: []string{lastWord}, Run: func(*cobra.Command, []string) {}})
	}
	return holder.SuggestionsFor(typed)
}

// checkArgCount returns a check of the number of arguments. most is 0 for any number.
func checkArgCount(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || most > 0 && len(args) > most {
			example, _, _ := strings.Cut(strings.TrimSpace(command.Example), "\n")
			return fmt.Errorf("usage: kseg %s, as in: %s", command.Use, example)
		}
		return nil
	}
}
