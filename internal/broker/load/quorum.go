package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
)

// quorumState is what the forecast needs of quorum-state.
type quorumState struct {
	// leader is -1 if there is none.
	leader int32
	voters []int32
}

func readQuorumState(p *logdir.Partition) (quorumState, error) {
	if p.QuorumState == "" {
		return quorumState{leader: -1}, nil
	}
	text, err := p.Files.ReadFile(p.QuorumState)
	if err != nil {
		return quorumState{leader: -1}, logdir.InputError(p.QuorumState, err)
	}
	state, err := parseQuorumState(text)
	if err != nil {
		return quorumState{leader: -1}, &halt{finding: p.Finding(finding.QuorumStateMalformed, p.QuorumState, logdir.Refusal(err))}
	}
	return state, nil
}

// parseQuorumState follows FileQuorumStateStore, which reads one JSON value from
// the first line, and wants every field of the version by its exact name.
func parseQuorumState(text []byte) (state quorumState, err error) {
	line := text
	if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
		line = text[:end]
	}
	var fields map[string]json.RawMessage
	if !utf8.Valid(text) || json.NewDecoder(bytes.NewReader(line)).Decode(&fields) != nil || fields == nil {
		return state, errors.New("its first line is not a JSON object")
	}
	version := field[int16](fields, "data_version", &err)
	state.leader = field[int32](fields, "leaderId", &err)
	field[int32](fields, "leaderEpoch", &err)
	field[int32](fields, "votedId", &err)
	switch version {
	case 0:
		field[string](fields, "clusterId", &err)
		field[int64](fields, "appliedOffset", &err)
		for _, voter := range field[[]map[string]json.RawMessage](fields, "currentVoters", &err) {
			state.voters = append(state.voters, field[int32](voter, "voterId", &err))
		}
	case 1:
		if _, isID := metadata.ParseID(strings.TrimSuffix(field[string](fields, "votedDirectoryId", &err), "==")); !isID && err == nil {
			err = errors.New("its votedDirectoryId is not an id")
		}
	default:
		err = fmt.Errorf("its data_version, %d, is unknown", version)
	}
	return state, err
}

// field keeps the first error in err.
func field[T any](fields map[string]json.RawMessage, name string, err *error) (value T) {
	if json.Unmarshal(fields[name], &value) != nil && *err == nil {
		*err = fmt.Errorf("it has no %s that can be read", name)
	}
	return value
}
