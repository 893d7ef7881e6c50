package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/walk"
)

func TestTheFirstLayerWins(t *testing.T) {
	t.Parallel()
	found := input.Resolve(logdir.LocalFiles(t.Context()), "../../../testdata/cluster/node-1/data/__cluster_metadata-0")
	state, err := metadata.ReadLog(t.Context(), walk.Options{}, found.Partitions[0], metadata.Request{})
	if err != nil {
		t.Fatal(err)
	}
	type file = map[string]string
	hours := file{"log.retention.hours": " 2 "}
	// The dynamic values are those that the cluster answered.
	for want, layers := range map[string]Layers{
		"3024000000 topic retention.ms":                  {Image: state.Image, Topic: "shop.orders", Node: 3, ServerProperties: hours},
		"194400000 broker log.retention.ms":              {Image: state.Image, Topic: "readings", Node: 3, ServerProperties: hours},
		"396000000 cluster log.retention.ms":             {Image: state.Image, Topic: "readings", Node: 1, ServerProperties: hours},
		"7200000 server.properties log.retention.hours":  {ServerProperties: hours},
		"-1 server.properties log.retention.hours":       {ServerProperties: file{"log.retention.hours": "-1"}},
		"180000 server.properties log.retention.minutes": {ServerProperties: file{"log.retention.hours": "2", "log.retention.minutes": "3"}},
		"4 server.properties log.retention.ms":           {ServerProperties: file{"log.retention.minutes": "3", "log.retention.ms": "+4"}},
		"604800000 default retention.ms":                 {ServerProperties: file{"retention.ms": "1"}},
	} {
		log, err := layers.Resolve()
		if got := fmt.Sprint(log.RetentionMs.Value, " ", log.RetentionMs.Source, " ", log.RetentionMs.SetAs); got != want || err != nil {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestLocalLimitsApplyWhileSegmentsAreUploaded(t *testing.T) {
	t.Parallel()
	own := map[string]string{"remote.storage.enable": "True", "local.retention.ms": "5", "retention.ms": "9", "retention.bytes": "7"}
	for copyOff, want := range map[string]int64{"false": 5, "true": 9} {
		own["remote.log.copy.disable"] = copyOff
		log, err := Layers{Guesses: own}.Resolve()
		if millis, bytes := log.LocalLimits(); millis.Value != want || bytes.Value != 7 || err != nil {
			t.Errorf("got %v, %v and %v", millis, bytes, err)
		}
	}
}

func TestServerProperties(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"log.cleanup.policy : compact , delete \r\nlog.cleaner.min.cleanable.ratio 1e-1d": "",
		"\ufefflog.retention.hours=1":                    "would not see log.retention.hours",
		"name=value":                                     "none of a broker's settings",
		"log.retention.hours=24 # a day":                 "the value of log.retention.hours",
		"log.retention.ms=1\\\nssl.key.password=made-up": "the value of log.retention.ms",
	} {
		path := filepath.Join(t.TempDir(), "server.properties")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		_, got, err := ReadFile(logdir.LocalFiles(t.Context()), path)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, "made-up") {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, value := range []string{" 2 ", "-1", "+4", "compact, delete", "TRUE", "0.5f", "9223372036854775807"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, name := range []string{"log.retention.hours", "log.retention.bytes", "log.cleanup.policy", "log.cleaner.enable", "log.cleaner.min.cleanable.ratio"} {
			_, err := Layers{ServerProperties: map[string]string{name: value}}.Resolve()
			_, padded := Layers{ServerProperties: map[string]string{name: "\t" + value + " "}}.Resolve()
			if (err == nil) != (padded == nil) || err != nil && !strings.Contains(err.Error(), name) {
				t.Errorf("%s=%q gives %v, and with blanks around it %v", name, value, err, padded)
			}
		}
	})
}
