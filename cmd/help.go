package cmd

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kseg/output/table"
)

// Cobra's templates would keep the linker from dropping unused methods, which
// costs megabytes. So help is written here.

// purposes groups the commands in the help.
var purposes = []struct{ title, commands string }{
	{"Get a broker back", "verify repair salvage diff"},
	{"Ask what the cluster knew", "topics cluster groups txn stats"},
	{"Look at records and bytes", "dump find explain dump-log"},
}

func printUsage(command *cobra.Command) error {
	var text strings.Builder
	section := func(title, body string) {
		if body = strings.TrimRight(body, " \n"); body != "" {
			fmt.Fprintf(&text, "\n%s:\n%s\n", title, body)
		}
	}
	use := command.UseLine()
	if command.HasAvailableSubCommands() {
		use = command.CommandPath() + " COMMAND [flags]"
	}
	section("Usage", "  "+use)
	section("Examples", command.Example)
	others := slices.DeleteFunc(slices.Clone(command.Commands()), func(c *cobra.Command) bool { return c.Hidden })
	for _, purpose := range purposes {
		var group []*cobra.Command
		for name := range strings.FieldsSeq(purpose.commands) {
			if i := slices.IndexFunc(others, func(c *cobra.Command) bool { return c.Name() == name }); i >= 0 {
				group, others = append(group, others[i]), slices.Delete(others, i, i+1)
			}
		}
		section(purpose.title, commandList(group))
	}
	section("Other commands", commandList(others))
	section("Flags", command.LocalFlags().FlagUsagesWrapped(table.DefaultWidth))
	if command.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "\n%s COMMAND --help tells more.\n", command.CommandPath())
	}
	_, err := io.WriteString(command.OutOrStderr(), text.String()[1:])
	return err
}

func commandList(commands []*cobra.Command) (list string) {
	const nameWidth = len("  completion  ")
	for _, command := range commands {
		name := "  " + command.Name()
		for _, line := range table.Wrap(command.Short, table.DefaultWidth-nameWidth) {
			list, name = list+fmt.Sprintf("%-*s%s\n", nameWidth, name, line), ""
		}
	}
	return list
}
