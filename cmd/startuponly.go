package cmd

import (
	"github.com/spf13/cobra"

	"kseg/internal/broker/load"
	"kseg/internal/logdir"
)

const startupOnlyName = "startup-only"

// startupOnlyFlag is --startup-only. offered says that the command which runs has the flag, and given that it is set.
type startupOnlyFlag struct{ offered, given bool }

func (a *app) addStartupOnly(command *cobra.Command) {
	command.Flags().BoolVar(&a.startupOnly.given, startupOnlyName, false, "read only what the broker reads as it starts, which takes seconds")
}

// segmentsToRead are those of a partition that the command reads.
func (f startupOnlyFlag) segmentsToRead(p *logdir.Partition) []*logdir.Segment {
	if f.given {
		read, _ := load.SegmentsReadAtStart(p)
		return read
	}
	return p.Segments
}

// slowReadHint is the advice to print if the reading turns out to be slow. It is empty if the flag cannot help.
func (f startupOnlyFlag) slowReadHint() string {
	if !f.offered || f.given {
		return ""
	}
	return "reading every byte will take over a minute; --startup-only reads just what the broker reads as it starts"
}
