package schema

import "testing"

func TestMirrorMakersTopicsAreKnownByName(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]Topic{
		"east.checkpoints.internal": MirrorCheckpoints, "east_checkpoints_internal": MirrorCheckpoints, "heartbeats": MirrorHeartbeats,
		"north.east.heartbeats": MirrorHeartbeats, "mm2-offset-syncs.west.internal": MirrorOffsetSyncs,
		"mm2-offsets.west.internal": "", "checkpoints": "", "myheartbeats": "",
	} {
		if got := MirrorTopic(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
