package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"kseg/internal/broker/load"
	"kseg/internal/broker/release"
	"kseg/internal/broker/settings"
)

// startupFlags say how the broker will be started.
type startupFlags struct {
	kafkaVersion     string
	serverProperties []string
}

func (f *startupFlags) define(command *cobra.Command) {
	command.Flags().StringVar(&f.kafkaVersion, "kafka-version", "", "the release, `X.Y`, that will be started (default: the last that ran)")
	command.Flags().StringArrayVar(&f.serverProperties, "server-properties", nil, "compare the disks with the settings in `FILE`; one for each node")
}

// readStartup parses --kafka-version, and reads each --server-properties.
func (a *app) readStartup(ctx context.Context, f *startupFlags) (startup load.Startup, err error) {
	if f.kafkaVersion != "" {
		if startup.Release, err = release.Parse(f.kafkaVersion); err != nil {
			return startup, fmt.Errorf("--kafka-version: %w", err)
		}
	}
	for _, path := range f.serverProperties {
		values, err := a.readServerProperties(ctx, path)
		if err != nil {
			return startup, err
		}
		startup.Properties = append(startup.Properties, load.Properties{Path: path, Values: values})
	}
	return startup, nil
}

func (a *app) readServerProperties(ctx context.Context, path string) (map[string]string, error) {
	values, caveat, err := settings.ReadFile(a.inputs(ctx), path)
	if caveat != "" {
		a.printer.Notice("warning: " + caveat)
	}
	return values, err
}
