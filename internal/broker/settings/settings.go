// Package settings works out the settings that a broker applies to a topic's
// log, and where each comes from.
package settings

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"kseg/index"
	"kseg/internal/replay/metadata"
)

// Source is where a setting comes from.
type Source string

// The sources. The first one that has a setting wins.
const (
	Flag  Source = "flag"
	Topic Source = "topic"
	// Broker is a dynamic setting of one broker, and Cluster a dynamic default for all brokers.
	Broker  Source = "broker"
	Cluster Source = "cluster"
	File    Source = "server.properties"
	Default Source = "default"
	// Assumed is a guess at the setting of a topic that no metadata log describes.
	Assumed Source = "assumed"
)

// Origin is a setting as it was given.
type Origin struct {
	// Name is the topic-level name, such as retention.ms. SetAs is the name under which the value was given, such as
	// log.retention.hours, or a flag.
	Name, SetAs string
	// Text is the value, in the units of Name.
	Text   string
	Source Source
}

// Setting is a value with its origin.
type Setting[T any] struct {
	Value T
	Origin
}

// Override replaces a setting's value with one from a command-line flag.
func Override(s Setting[int64], value int64, flag string) Setting[int64] {
	return Setting[int64]{value, Origin{s.Name, flag, strconv.FormatInt(value, 10), Flag}}
}

// Cleanup is a cleanup.policy.
type Cleanup struct{ Delete, Compact bool }

// Log is the settings of a topic's log. A negative limit is off.
type Log struct {
	Cleanup                               Setting[Cleanup]
	RetentionMs, RetentionBytes           Setting[int64]
	RemoteEnabled, RemoteCopyDisabled     Setting[bool]
	LocalRetentionMs, LocalRetentionBytes Setting[int64]

	MinCompactionLagMs, MaxCompactionLagMs, SegmentMs, CleanerThreads Setting[int64]
	MinDirtyRatio                                                     Setting[float64]
	CleanerEnabled                                                    Setting[bool]

	IndexIntervalBytes, SegmentIndexBytes Setting[int64]
}

// SameAsTotal is the value of local.retention.ms or local.retention.bytes that means "as retention.ms or
// retention.bytes".
const SameAsTotal = -2

// Layers are the places that settings come from. Each may be empty.
type Layers struct {
	// Image gives the dynamic settings, of Topic if that is not empty, of Node, and of the cluster.
	Image *metadata.Image
	Topic string
	Node  int32
	// Guesses replace the topic's own settings.
	Guesses map[string]string
	// ServerProperties is server.properties.
	ServerProperties map[string]string
}

// Resolve takes each setting from the first layer that has it. Its error is a
// value that a broker would refuse.
func (l Layers) Resolve() (Log, error) {
	const minute, hour = 60_000, 3_600_000
	r := &resolver{Layers: l}
	log := Log{
		Cleanup:             resolve(r, parseCleanup, "cleanup.policy", "delete", "log.cleanup.policy"),
		RetentionMs:         r.resolveMillis("retention.ms", "604800000", "log.retention.ms", coarseSetting{"log.retention.minutes", minute}, coarseSetting{"log.retention.hours", hour}),
		RetentionBytes:      resolve(r, parseLong, "retention.bytes", "-1", "log.retention.bytes"),
		RemoteEnabled:       resolve(r, parseBool, "remote.storage.enable", "false", ""),
		RemoteCopyDisabled:  resolve(r, parseBool, "remote.log.copy.disable", "false", ""),
		LocalRetentionMs:    resolve(r, parseLong, "local.retention.ms", "-2", "log.local.retention.ms"),
		LocalRetentionBytes: resolve(r, parseLong, "local.retention.bytes", "-2", "log.local.retention.bytes"),
		MinCompactionLagMs:  resolve(r, parseLong, "min.compaction.lag.ms", "0", "log.cleaner.min.compaction.lag.ms"),
		MaxCompactionLagMs:  resolve(r, parseLong, "max.compaction.lag.ms", strconv.FormatInt(math.MaxInt64, 10), "log.cleaner.max.compaction.lag.ms"),
		SegmentMs:           r.resolveMillis("segment.ms", "604800000", "log.roll.ms", coarseSetting{"log.roll.hours", hour}),
		MinDirtyRatio:       resolve(r, parseRatio, "min.cleanable.dirty.ratio", "0.5", "log.cleaner.min.cleanable.ratio"),
		CleanerThreads:      resolve(r, parseLong, "log.cleaner.threads", "1", "log.cleaner.threads"),
		IndexIntervalBytes:  resolve(r, parseLong, "index.interval.bytes", strconv.Itoa(index.DefaultIntervalBytes), "log.index.interval.bytes"),
		SegmentIndexBytes:   resolve(r, parseLong, "segment.index.bytes", "10485760", "log.index.size.max.bytes"),
		CleanerEnabled:      resolve(r, parseBool, "log.cleaner.enable", "true", "log.cleaner.enable"),
	}
	return log, r.err
}

// Text gives a setting that has one name in every layer, and is not part of a Log. It is empty if no layer has it.
func (l Layers) Text(name string) string { return trim((&resolver{Layers: l}).find(name, name).Text) }

// OfTopic gives a topic's settings on a node, by an image that may be nil.
func OfTopic(image *metadata.Image, topic string, node int32) *Log {
	// The controller has accepted each value in the image.
	log, _ := Layers{Image: image, Topic: topic, Node: node}.Resolve()
	return &log
}

// resolver looks settings up in the layers, and keeps the first value that a broker would refuse in err.
type resolver struct {
	Layers
	err error
}

// coarseSetting is another name for a time setting, in a coarser unit, which only server.properties can set.
type coarseSetting struct {
	name   string
	millis int64
}

func resolve[T any](r *resolver, parse func(string) (T, bool), name, fallback, brokerName string) Setting[T] {
	origin := r.find(name, brokerName)
	if origin.Source == Default {
		origin.Text = fallback
	}
	origin.Text = trim(origin.Text)
	value, valid := parse(origin.Text)
	if !valid {
		r.refuse(origin)
	}
	return Setting[T]{value, origin}
}

// find takes a setting from the first layer that has it. name is its name on a topic, and brokerName on a broker.
func (r *resolver) find(name, brokerName string) Origin {
	if text, guessed := r.Guesses[name]; guessed {
		return Origin{name, name, text, Assumed}
	}
	if r.Image != nil {
		for _, layer := range []struct {
			owner  metadata.Resource
			name   string
			source Source
		}{
			{metadata.Resource{Type: metadata.TopicResource, Name: r.Topic}, name, Topic},
			{metadata.Resource{Type: metadata.BrokerResource, Name: strconv.Itoa(int(r.Node))}, brokerName, Broker},
			{metadata.Resource{Type: metadata.BrokerResource}, brokerName, Cluster},
		} {
			if setting, set := r.Image.Setting(layer.owner, layer.name); set && !setting.Sensitive {
				return Origin{name, layer.name, setting.Value, layer.source}
			}
		}
	}
	if text, set := r.ServerProperties[brokerName]; set && brokerName != "" {
		return Origin{name, brokerName, text, File}
	}
	return Origin{Name: name, SetAs: name, Source: Default}
}

func (r *resolver) resolveMillis(name, fallback, brokerName string, coarser ...coarseSetting) Setting[int64] {
	s := resolve(r, parseLong, name, fallback, brokerName)
	for _, u := range coarser {
		text, set := r.ServerProperties[u.name]
		if !set {
			continue
		}
		count, err := strconv.ParseInt(trim(text), 10, 32)
		origin := Origin{name, u.name, strconv.FormatInt(max(-1, count*u.millis), 10), File}
		if err != nil {
			r.refuse(origin)
		} else if s.Source == Default {
			s = Setting[int64]{max(-1, count*u.millis), origin}
		}
	}
	return s
}

// refuse records that a broker would not accept a value. It does not quote it: a stray backslash can join a password to
// it.
func (r *resolver) refuse(origin Origin) {
	if r.err == nil {
		r.err = fmt.Errorf("the value of %s is not one that a broker accepts; it must stand alone, with no unit, quotes or comment", origin.SetAs)
	}
}

// trim follows Java's String.trim.
func trim(text string) string { return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }) }

func parseLong(text string) (int64, bool) {
	value, err := strconv.ParseInt(text, 10, 64)
	return value, err == nil
}

func parseBool(text string) (value, valid bool) {
	value = strings.EqualFold(text, "true")
	return value, value || strings.EqualFold(text, "false")
}

func parseRatio(text string) (float64, bool) {
	// Java allows a literal's suffix.
	if n := len(text); n > 1 && strings.ContainsRune("dDfF", rune(text[n-1])) {
		text = text[:n-1]
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && 0 <= value && value <= 1
}

func parseCleanup(text string) (Cleanup, bool) {
	if text == "" {
		return Cleanup{}, true
	}
	words := strings.Split(strings.ToLower(text), ",")
	for i := range words {
		words[i] = trim(words[i])
	}
	unknown := slices.ContainsFunc(words, func(word string) bool { return word != "delete" && word != "compact" })
	return Cleanup{slices.Contains(words, "delete"), slices.Contains(words, "compact")}, !unknown
}
