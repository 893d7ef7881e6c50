package logtest

import (
	"flag"
	"math/rand/v2"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var fixSeed = sync.OnceFunc(func() {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		must(seed.Value.Set("1"))
	}
})

// Draw runs a property from a fixed seed, so that a run can be repeated. Flags
// such as -rapid.seed and -rapid.checks search further.
func Draw(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	fixSeed()
	rapid.Check(t, property)
}

// Check is Draw for a property that takes its input from a rand.Rand, which cannot shrink.
func Check(t *testing.T, property func(*rapid.T, *rand.Rand)) {
	t.Helper()
	Draw(t, func(t *rapid.T) {
		// Rapid favours small numbers, so one alone would often repeat.
		seeds := rapid.SliceOfN(rapid.Uint64(), 3, 3).Draw(t, "seeds")
		property(t, rand.New(rand.NewPCG(seeds[0], seeds[1]*31+seeds[2])))
	})
}
