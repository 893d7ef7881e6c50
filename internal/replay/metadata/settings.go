package metadata

import (
	_ "embed" // for settings.txt
	"strconv"
	"strings"
	"sync"
)

// ResourceType is what a dynamic setting belongs to, by Kafka's number.
type ResourceType int8

// The types of resource.
const (
	TopicResource         ResourceType = 2
	BrokerResource        ResourceType = 4
	ClientMetricsResource ResourceType = 16
	GroupResource         ResourceType = 32
)

func (t ResourceType) String() string {
	switch t {
	case TopicResource:
		return "topic"
	case BrokerResource:
		return "broker"
	case ClientMetricsResource:
		return "client-metrics"
	case GroupResource:
		return "group"
	}
	return "type-" + strconv.Itoa(int(t))
}

// Resource is the owner of some settings. The broker with no name is the cluster's default.
type Resource struct {
	Type ResourceType
	Name string
}

// Setting is a dynamic setting. A sensitive one's value is never kept, so
// nothing that is built on an Image can show it.
type Setting struct {
	Name, Value string
	Sensitive   bool
}

//go:embed settings.txt
var settingsText string

// publicSettings gives the set of the settings whose values may be shown, each as its resource type and its name.
var publicSettings = sync.OnceValue(func() map[[2]string]bool {
	names, section := map[[2]string]bool{}, ""
	for line := range strings.Lines(settingsText) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			section = strings.Trim(line, "[]")
		default:
			names[[2]string{section, line}] = true
		}
	}
	return names
})

// Sensitive reports whether a setting's value must be hidden. As in Kafka, that
// is so for a password, and for a setting that is not known.
func Sensitive(owner ResourceType, name string) bool {
	if owner == BrokerResource {
		name = withoutListener(name)
	}
	return !publicSettings()[[2]string{owner.String(), name}]
}

// withoutListener undoes listener.name.LISTENER.[MECHANISM.]NAME.
func withoutListener(name string) string {
	rest, prefixed := strings.CutPrefix(name, "listener.name.")
	_, base, named := strings.Cut(rest, ".")
	if !prefixed || !named {
		return name
	}
	for _, ofMechanism := range [...]string{
		"sasl.login.callback.handler.class", "sasl.login.class", "sasl.server.callback.handler.class", "connections.max.reauth.ms",
	} {
		if strings.HasSuffix(base, "."+ofMechanism) {
			return ofMechanism
		}
	}
	return base
}
