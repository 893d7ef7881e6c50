package sidefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"kseg/internal/kafka"
)

// QuorumState is what a node knows of the controllers' election.
type QuorumState struct {
	// Leader is -1 if there is none, and Epoch too if it is not known.
	Leader, Epoch int32
	// Voters is empty for a dynamic quorum, which keeps them in its log.
	Voters []int32
}

// NoQuorumState is the state of a node that has no such file.
func NoQuorumState() QuorumState { return QuorumState{Leader: -1, Epoch: -1} }

// ParseQuorumState follows FileQuorumStateStore, which reads one JSON value from
// the first line, and wants every field of the version by its exact name.
func ParseQuorumState(text string) (state QuorumState, err error) {
	line := text
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		line = text[:end]
	}
	var fields map[string]json.RawMessage
	if !utf8.ValidString(text) || json.NewDecoder(strings.NewReader(line)).Decode(&fields) != nil || fields == nil {
		return NoQuorumState(), &MalformedError{"its first line is not a JSON object"}
	}
	version := decodeField[int16](fields, "data_version", &err)
	state.Leader = decodeField[int32](fields, "leaderId", &err)
	state.Epoch = decodeField[int32](fields, "leaderEpoch", &err)
	decodeField[int32](fields, "votedId", &err)
	switch version {
	case 0:
		decodeField[string](fields, "clusterId", &err)
		decodeField[int64](fields, "appliedOffset", &err)
		for _, voter := range decodeField[[]map[string]json.RawMessage](fields, "currentVoters", &err) {
			state.Voters = append(state.Voters, decodeField[int32](voter, "voterId", &err))
		}
	case 1:
		if _, isID := kafka.ParseUUID(decodeField[string](fields, "votedDirectoryId", &err)); !isID && err == nil {
			err = errors.New("its votedDirectoryId is not an id")
		}
	default:
		err = fmt.Errorf("its data_version, %d, is unknown", version)
	}
	if err != nil {
		return NoQuorumState(), &MalformedError{err.Error()}
	}
	return state, nil
}

// decodeField decodes one member of a JSON object. It keeps the first error in err.
func decodeField[T any](fields map[string]json.RawMessage, name string, err *error) (value T) {
	if json.Unmarshal(fields[name], &value) != nil && *err == nil {
		*err = fmt.Errorf("it has no %s that can be read", name)
	}
	return value
}
