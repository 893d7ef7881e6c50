package metadata

import "kseg/internal/kafka"

// TopicHistory has, by topic id, the creations and deletions that a log still holds.
type TopicHistory struct {
	Created, Deleted map[kafka.UUID]Change
}

// NewTopicHistory makes an empty TopicHistory.
func NewTopicHistory() TopicHistory {
	return TopicHistory{map[kafka.UUID]Change{}, map[kafka.UUID]Change{}}
}

// Add can be a Request's OnChange. It never fails.
func (h TopicHistory) Add(c Change) error {
	if c.Subject.Kind == TopicSubject && c.What == "created" {
		h.Created[c.Subject.TopicID] = c
	} else if c.Subject.Kind == TopicSubject && c.What == "deleted" {
		h.Deleted[c.Subject.TopicID] = c
	}
	return nil
}

// WasDeleted reports whether the log shows the deletion of a topic.
func (h TopicHistory) WasDeleted(id kafka.UUID) bool {
	_, deleted := h.Deleted[id]
	return deleted
}
