package cmd

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"kseg/decode/schema"
)

// A release build sets these with -ldflags.
var version, commit string

// baseVersion is what a build from a clone calls itself.
const baseVersion = "0.1.0"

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
		cmp.Or(version, baseVersion), cmp.Or(commit, revision, "unknown"), schema.KafkaRelease())
}
