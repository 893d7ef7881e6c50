package cmd

import (
	"errors"
	"fmt"
	"math"
	"path"
	"strings"

	"github.com/spf13/cobra"
)

// addPathFlags adds the flags that say what to take from the paths, unless the
// command has its own of that name.
func (a *app) addPathFlags(command *cobra.Command) {
	// A repair is of a whole node, and of its disks alone.
	if command.Name() == "repair" {
		return
	}
	define := func(name, usage string, add func(string) error) {
		if command.Flags().Lookup(name) == nil {
			command.Flags().Func(name, usage, add)
			if name != "remote" {
				offerWords(command, name)
			}
		}
	}
	pick := &a.scope.Pick
	define("topic", "only topics that match `GLOB`; may be repeated", func(glob string) error {
		glob = strings.TrimSpace(glob)
		if _, err := path.Match(glob, ""); err != nil || glob == "" {
			return errors.New("is not a topic's name, or a pattern such as 'orders-*'")
		}
		pick.Topics = append(pick.Topics, glob)
		return nil
	})
	define("partition", "only partition `N`; may be repeated", func(text string) error {
		number, err := parseCount(strings.TrimSpace(text))
		if err == nil && number > math.MaxInt32 {
			return fmt.Errorf("is above %d", math.MaxInt32)
		}
		pick.Partitions = append(pick.Partitions, int32(number))
		return err
	})
	define("remote", "join the tiered storage at `PATH` to the partitions", func(remote string) error {
		a.scope.Remote = append(a.scope.Remote, remote)
		return nil
	})
}
