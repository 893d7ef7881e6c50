package cmd

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"kseg/decode/schema"
)

// Version is kseg's version. A release build may set it with -ldflags.
var Version = "0.1.0"

// commit is the git revision, if a release build has set it with -ldflags. Otherwise Go's build information has it,
// unless the build was outside git or had -buildvcs=false.
var commit string

func versionLine() string {
	revision, modified := "", false
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value[:min(len(setting.Value), 12)]
			}
			modified = modified || setting.Key == "vcs.modified" && setting.Value == "true"
		}
	}
	if modified {
		revision += "-modified"
	}
	return fmt.Sprintf("kseg %s (commit %s; knows the records of Kafka %s)",
		Version, cmp.Or(commit, revision, "unknown"), schema.KafkaRelease())
}
