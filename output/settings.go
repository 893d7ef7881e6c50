package output

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"kseg/internal/broker/settings"
	"kseg/internal/stats"
	"kseg/output/table"
)

// humanValue gives the value of a setting whose name ends in .ms or .bytes in units such as 7d or 1.0 GiB.
// Any other value stays as it is.
func humanValue(name, text string) string {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	switch isTime := strings.HasSuffix(name, ".ms"); {
	case err != nil || !isTime && !strings.HasSuffix(name, ".bytes"):
		return text
	case n < 0 || n == math.MaxInt64:
		return "no limit"
	case isTime:
		return table.Duration(n)
	}
	return table.Size(n)
}

// originText is a value and where it comes from.
func originText(o settings.Origin) string {
	source := map[settings.Source]string{
		settings.Flag: "by " + o.SetAs, settings.Topic: "the topic's own", settings.Broker: "this broker's dynamic " + o.SetAs,
		settings.Cluster: "the cluster's " + o.SetAs, settings.File: o.SetAs + " in server.properties",
		settings.Default: "Kafka's default", settings.Assumed: "assumed",
	}[o.Source]
	if o.Source == settings.Flag && o.Text == "-1" {
		source = "no " + o.SetAs + ", or -1"
	}
	return fmt.Sprintf("%s (%s)", humanValue(o.Name, o.Text), source)
}

// usedSettings lists the settings that decided the answers about a partition.
func usedSettings(p *stats.Partition) []settings.Origin {
	if p.Retention == nil && p.Cleaner == nil {
		return nil
	}
	s := p.Settings
	used := []settings.Origin{s.Cleanup.Origin}
	if p.Retention != nil && s.Tiered() {
		used = append(used, s.RemoteEnabled.Origin)
	}
	if p.Retention != nil && !p.Retention.LimitsOff {
		used = append(used, p.Retention.Millis.Origin, p.Retention.Bytes.Origin)
		for _, whole := range []settings.Origin{p.Retention.WholeLogMillis.Origin, p.Retention.WholeLogBytes.Origin} {
			if whole.Name != "" && !slices.Contains(used, whole) {
				used = append(used, whole)
			}
		}
	}
	if p.Cleaner != nil {
		used = append(used, s.MinDirtyRatio.Origin, s.MinCompactionLagMs.Origin, s.MaxCompactionLagMs.Origin)
	}
	return used
}

func (s *Stats) emitSettings(p *stats.Partition) {
	for _, o := range usedSettings(p) {
		s.emit(s.newRow("setting").Partition(p.Partition.Topic, p.Partition.Number).StringOrNull("dir", p.Partition.Dir).
			IntOrNull("nodeId", int64(p.Partition.NodeID())).
			Word("name", o.Name).String("value", o.Text).Word("source", string(o.Source)).Word("setAs", o.SetAs).Bool("assumed", isAssumed(p, o)))
	}
}

func isAssumed(p *stats.Partition, o settings.Origin) bool {
	return p.WhySettingsUnknown != "" && o.Source != settings.Flag
}

func (s *Stats) printSettings(p *stats.Partition) {
	var facts [][2]string
	for _, o := range usedSettings(p) {
		facts = append(facts, [2]string{o.Name, table.Printable(originText(o))})
	}
	s.Facts(facts...)
}

// settingCaveats are the sentences on what was assumed or overridden.
func settingCaveats(p *stats.Partition) (sentences []string) {
	var assumed []string
	for _, o := range usedSettings(p) {
		if isAssumed(p, o) {
			assumed = append(assumed, o.Name+"="+o.Text)
		}
	}
	if len(assumed) > 0 {
		sentences = append(sentences, fmt.Sprintf("The topic's own settings are not known, since %s. Assumed: %s.", p.WhySettingsUnknown, strings.Join(assumed, ", ")))
	}
	if p.Retention == nil || p.Retention.LimitsOff {
		return sentences
	}
	for _, own := range p.Retention.Overridden {
		sentences = append(sentences, fmt.Sprintf("The real %s of %s differs: it is %s, or %s. Give --retention alone to use it.", own.Name, p.Partition.Topic, own.Text, originText(own.Origin)))
	}
	if p.Retention.RemoteEnd >= 0 && !p.Retention.RemoteEndKnown {
		sentences = append(sentences, "No __remote_log_metadata among the paths has this partition, so every closed segment is assumed to be in remote storage.")
	}
	return sentences
}
