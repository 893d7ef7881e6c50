package schema

import (
	"regexp"
	"strings"
	"sync"
)

// The kinds of topic that MirrorMaker 2 writes. Their names hold a cluster's alias: see MirrorTopic.
const (
	MirrorCheckpoints Topic = "mirror-checkpoints"
	MirrorHeartbeats  Topic = "mirror-heartbeats"
	MirrorOffsetSyncs Topic = "mirror-offset-syncs"
)

// Mirror reports whether the topic is MirrorMaker's. It has one type of record, which the key does not name.
func (t Topic) Mirror() bool {
	return t == MirrorCheckpoints || t == MirrorHeartbeats || t == MirrorOffsetSyncs
}

// mirrorTopicPattern matches the names that DefaultReplicationPolicy gives, with any usual separator.
var mirrorTopicPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([._-]checkpoints[._-]+internal)$|((?:^|[._-])heartbeats)$|^(mm2-offset-syncs[._-].+[._-]internal)$`)
})

// MirrorTopic is the kind of topic to which MirrorMaker gives this name, or empty.
func MirrorTopic(name string) Topic {
	if !strings.HasSuffix(name, "internal") && !strings.HasSuffix(name, "heartbeats") {
		return ""
	}
	match := mirrorTopicPattern().FindStringSubmatch(name)
	for i, topic := range []Topic{MirrorCheckpoints, MirrorHeartbeats, MirrorOffsetSyncs} {
		if match != nil && match[i+1] != "" {
			return topic
		}
	}
	return ""
}
