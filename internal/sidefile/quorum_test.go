package sidefile

import (
	"slices"
	"testing"
)

const (
	oldQuorum = `{"clusterId":"","leaderId":3,"leaderEpoch":1,"votedId":3,"appliedOffset":0,"currentVoters":[{"voterId":1},{"voterId":3}],"data_version":0}`
	newQuorum = `{"leaderId":1,"leaderEpoch":1,"votedId":-1,"votedDirectoryId":"AAAAAAAAAAAAAAAAAAAAAA","data_version":1}`
)

func TestQuorumStateIsReadAsTheBrokerDoes(t *testing.T) {
	t.Parallel()
	if state, err := ParseQuorumState(oldQuorum); err != nil || state.Leader != 3 || state.Epoch != 1 || !slices.Equal(state.Voters, []int32{1, 3}) {
		t.Errorf("got %+v and %v", state, err)
	}
	for text, accepted := range map[string]bool{
		newQuorum: true, newQuorum + "\r\nmore": true, newQuorum + "\x00\x00": true,
		"": false, "null": false, "\n" + newQuorum: false, "\ufeff" + newQuorum: false, newQuorum[:60]: false,
		`{"leaderid":1` + newQuorum[13:]: false, newQuorum[:len(newQuorum)-2] + "2}": false,
	} {
		if _, err := ParseQuorumState(text); (err == nil) != accepted {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzQuorumState(f *testing.F) {
	f.Add(oldQuorum)
	f.Add(newQuorum)
	f.Fuzz(func(t *testing.T, text string) {
		_, err := ParseQuorumState(text)
		if _, longer := ParseQuorumState(text + "\nmore"); (err == nil) != (longer == nil) {
			t.Errorf("a second line changes %v to %v", err, longer)
		}
	})
}
