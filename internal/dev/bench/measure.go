//go:build unix

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// result is a command's median time and its greatest peak memory.
type result struct {
	time    time.Duration
	peakMiB float64
	// cpu is one run's processor time, in the user's code and in the kernel.
	cpu time.Duration
	// readMiB is what came from the disk, and not from the page cache.
	readMiB float64
	// cachedShare is how much of the workload a cold run left in the page cache.
	cachedShare float64
	// rounds has its time in each.
	rounds []time.Duration
}

// measure runs the commands in turn, so that a noisy moment falls on all of them.
// A first round is not counted.
func measure(runs int, commands ...[]string) ([]result, error) {
	results := make([]result, len(commands))
	for round := range runs + 1 {
		for i, args := range commands {
			once, err := runWarm(args)
			if err != nil {
				return nil, err
			}
			if round > 0 {
				results[i].rounds = append(results[i].rounds, once.time)
				results[i].peakMiB = max(results[i].peakMiB, once.peakMiB)
			}
		}
	}
	for i := range results {
		results[i].time = median(results[i].rounds)
	}
	return results, nil
}

// runWarm loads a command's workload again for the next round, if the system had dropped it from
// the page cache, as a virtual machine may within a minute. kseg would not bring it back.
func runWarm(args []string) (result, error) {
	once, err := runOnce(args, nil)
	for _, arg := range args[1:] {
		if name, _, inWorkload := strings.Cut(arg+"/", ".d/"); inWorkload && err == nil && once.readMiB >= 1 {
			err = warm(name + ".d")
		}
	}
	return once, err
}

// runOnce sends the output to the null device, unless stdout is set.
func runOnce(args []string, stdout *os.File) (result, error) {
	command := exec.Command(args[0], args[1:]...)
	if stdout != nil {
		command.Stdout = stdout
	}
	start := time.Now()
	if err := command.Run(); err != nil {
		return result{}, fmt.Errorf("%v: %w", args, err)
	}
	once := result{time: time.Since(start), cpu: command.ProcessState.UserTime() + command.ProcessState.SystemTime()}
	if usage, ok := command.ProcessState.SysUsage().(*syscall.Rusage); ok {
		once.readMiB = float64(usage.Inblock) * 512 / mib
		// Linux counts in KiB, and macOS in bytes.
		if once.peakMiB = float64(usage.Maxrss) / 1024; runtime.GOOS == "darwin" {
			once.peakMiB /= 1024
		}
	}
	return once, nil
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// over compares round by round where it can, since the machine's speed changes between them.
func (r result) over(other result) float64 {
	if len(r.rounds) == 0 || len(r.rounds) != len(other.rounds) {
		return r.time.Seconds() / other.time.Seconds()
	}
	ratios := make([]float64, len(r.rounds))
	for i := range ratios {
		ratios[i] = r.rounds[i].Seconds() / other.rounds[i].Seconds()
	}
	return median(ratios)
}
