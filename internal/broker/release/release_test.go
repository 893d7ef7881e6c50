package release

import "testing"

// The names are those of Kafka's MetadataVersion.
func TestLevelsHaveKafkasNames(t *testing.T) {
	t.Parallel()
	for level, want := range map[int16]string{
		0: "", 1: "3.0-IV1", 4: "3.3-IV0", 7: "3.3-IV3", 8: "3.4-IV0", 12: "3.6-IV0", 14: "3.6-IV2", 15: "3.7-IV0", 19: "3.7-IV4",
		21: "3.9-IV0", 25: "4.0-IV3", 26: "4.1-IV0", 30: "4.3-IV0", 33: "4.4-IV2", 34: "",
	} {
		if got := LevelName(MetadataVersion, level); got != want {
			t.Errorf("level %d: got %q, want %q", level, got, want)
		}
	}
}

func TestAPatchReleaseIsItsMinorUnlessItDiffers(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{"4.3.1": "4.3", "3.7": "3.7", "3.7.0": "3.7.0", "3.7.2": "3.7", "3.6.0": "3.6.0"} {
		if r, err := Parse(text); err != nil || r.Name != want || !r.IsKnown() {
			t.Errorf("%s: got %+v, %v", text, r, err)
		}
	}
}
