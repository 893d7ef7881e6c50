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

// Dice are a rand.Rand, or Drawn.
type Dice interface{ IntN(n int) int }

// Drawn has rapid draw each throw, so that a failing case shrinks.
func Drawn(t *rapid.T) Dice { return rapidDice{t} }

type rapidDice struct{ t *rapid.T }

func (d rapidDice) IntN(n int) int { return rapid.IntRange(0, n-1).Draw(d.t, "") }

// Check is Draw for a property that needs evenly spread numbers. These cannot shrink.
func Check(t *testing.T, property func(*rapid.T, *rand.Rand)) {
	t.Helper()
	Draw(t, func(t *rapid.T) {
		// Rapid favours small numbers, so one alone would often repeat.
		seeds := rapid.SliceOfN(rapid.Uint64(), 3, 3).Draw(t, "seeds")
		property(t, rand.New(rand.NewPCG(seeds[0], seeds[1]*31+seeds[2])))
	})
}
