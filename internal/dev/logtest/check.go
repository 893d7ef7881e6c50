package logtest

import (
	"flag"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

// Check runs a property from a fixed seed, so that a run can be repeated. Flags
// such as -rapid.seed and -rapid.checks search further.
func Check(t *testing.T, property func(*rapid.T, *rand.Rand)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		// Rapid favours small numbers, so one alone would often repeat.
		seeds := rapid.SliceOfN(rapid.Uint64(), 3, 3).Draw(t, "seeds")
		property(t, rand.New(rand.NewPCG(seeds[0], seeds[1]*31+seeds[2])))
	})
}
