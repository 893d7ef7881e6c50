package apply

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// checkRoom checks that each disk has enough free space during the moves. If the log directory is on the plan's own
// disk and has no space for copies of the new files, the plan's files are moved instead of copied.
func (r *run) checkRoom() error {
	err := r.checkMovesFit()
	if err == nil || r.Undo {
		return err
	}
	for i, m := range r.movesIn {
		r.movesIn[i].keepsSource = !r.sameDisk(m.from, m.to)
	}
	return r.checkMovesFit()
}

func (r *run) checkMovesFit() error {
	for _, moves := range [][]move{r.movesOut, slices.Concat(r.movesOut, r.movesIn)} {
		needed := map[uint64]int64{}
		for _, m := range moves {
			from, to := r.spaceAt(m.from), r.spaceAt(m.to)
			if !m.keepsSource {
				needed[from.Device] -= m.size
			}
			// The plan may hold its copy of the file already. A file at the target name in a log directory is moved out
			// first.
			if !exists(m.to) || !strings.HasPrefix(m.to, r.PlanDir+string(filepath.Separator)) {
				needed[to.Device] += m.size
			}
		}
		for _, m := range moves {
			if to := r.spaceAt(m.to); needed[to.Device] > to.Free {
				return fmt.Errorf("%s: its disk has %d KiB free, and %d KiB are needed; make room, or move the plan to another disk",
					filepath.Dir(m.to), to.Free>>10, needed[to.Device]>>10)
			}
		}
	}
	return nil
}

// spaceAt describes the disk that has, or would have, the path.
func (r *run) spaceAt(path string) Space {
	dir := filepath.Dir(path)
	if space, known := r.spaceByDir[dir]; known {
		return space
	}
	space, err := r.Disk.Space(dir)
	if err != nil && dir != path {
		space = r.spaceAt(dir)
	}
	r.spaceByDir[dir] = space
	return space
}

func (r *run) sameDisk(a, b string) bool { return r.spaceAt(a).Device == r.spaceAt(b).Device }
