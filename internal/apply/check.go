package apply

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"kseg/internal/plan"
)

// logDir is one of the plan's log directories, on the disk.
type logDir struct {
	*run
	LogDir
	plan *plan.LogDir
	// indexInPlan is its position in the plan's LogDirs.
	indexInPlan int
	attributes  Attributes
	// resuming says that a run on it was cut off.
	resuming bool
	// renamed has the new path of each rename that has been done, by its old path, and takenNames has those new paths.
	renamed    map[string]string
	takenNames map[string]bool
}

// findLogDirs pairs the plan's log directories with those on the disk: by their meta.properties, or else in order.
func (r *run) findLogDirs(p *plan.Plan) (dirs []*logDir, err error) {
	given, paths, nodes := slices.Clone(r.LogDirs), make([]string, len(p.LogDirs)), map[int32]bool{}
	for i, dir := range p.LogDirs {
		meta := dir.Unchanged[metaName]
		if at := slices.IndexFunc(given, func(path string) bool {
			return meta != nil && r.checkContent(filepath.Join(path, metaName), meta) == nil
		}); at >= 0 {
			paths[i], nodes[dir.NodeID] = given[at], true
			given = slices.Delete(given, at, at+1)
		}
	}
	// A plan for a cluster is applied node by node, so each directory must show which node it belongs to.
	ofCluster := p.OfSeveralNodes()
	if ofCluster && len(given) > 0 {
		return nil, fmt.Errorf("%s: has the meta.properties of no node that the plan is for", given[0])
	}
	for i, path := range paths {
		if ofCluster && len(r.LogDirs) > 0 && !nodes[p.LogDirs[i].NodeID] {
			continue
		}
		if len(r.LogDirs) > 0 && path == "" && len(given) == 0 || !ofCluster && len(r.LogDirs) > len(paths) {
			return nil, fmt.Errorf("%s: is for other log directories of node %d than the %d that were given; give them all, and no more", r.PlanDir, p.LogDirs[i].NodeID, len(r.LogDirs))
		}
		switch dir := p.LogDirs[i]; {
		case path != "":
		case len(given) > 0:
			path, given = given[0], given[1:]
		case dir.Absolute == "":
			return nil, fmt.Errorf("%s: was made from %s, which is not a directory on a disk; give the broker's log directories", r.PlanDir, dir.Source)
		case exists(filepath.Join(r.PlanDir, dir.Relative)):
			path = filepath.Join(r.PlanDir, dir.Relative)
		default:
			path = dir.Absolute
		}
		d := &logDir{run: r, plan: &p.LogDirs[i], indexInPlan: i, renamed: map[string]string{}, takenNames: map[string]bool{}}
		if d.Path, err = realPath(path); err != nil {
			return nil, fmt.Errorf("%w; give the broker's log directories", err)
		}
		if slices.ContainsFunc(dirs, func(other *logDir) bool { return other.Path == d.Path }) {
			return nil, fmt.Errorf("%s: is given twice", path)
		}
		if d.attributes, err = d.checkDir(d.Path); err != nil {
			return nil, err
		}
		d.NodeID, d.resuming, dirs = d.plan.NodeID, exists(d.unfinishedPath()), append(dirs, d)
	}
	return dirs, checkWritable(r.PlanDir)
}

const metaName = "meta.properties"

// checkDir checks that a directory may be changed, and gives its attributes.
func (d *logDir) checkDir(dir string) (Attributes, error) {
	resolved, err := realPath(dir)
	if err != nil {
		return Attributes{}, err
	}
	if inside, _ := filepath.Rel(resolved, d.PlanDir); filepath.IsLocal(inside) {
		return Attributes{}, fmt.Errorf("%s: lies in %s, where it would stop the broker; move it out", d.PlanDir, dir)
	}
	info, err := os.Stat(dir)
	if err != nil {
		return Attributes{}, err
	}
	return attributesOf(info), checkWritable(dir)
}

// currentPath is where one of the plan's paths is, after the renames so far. It is empty if a rename has taken the name.
func (d *logDir) currentPath(name string) string {
	if d.takenNames[name] {
		return ""
	}
	dir, base := path.Split(cmp.Or(d.renamed[name], name))
	return filepath.Join(d.Path, cmp.Or(d.renamed[path.Clean(dir)], dir), base)
}

// checkAndQueueSteps compares the directory with the plan, and notes what is left to do.
func (d *logDir) checkAndQueueSteps() error {
	if meta := d.plan.Unchanged[metaName]; meta != nil && d.checkContent(d.currentPath(metaName), meta) != nil {
		return fmt.Errorf("%s: has another meta.properties than %s of node %d had, which the plan is for", d.Path, d.plan.Source, d.plan.NodeID)
	}
	// Renames come first, and those of directories before those of files, since they say where the other paths are.
	rank := func(s plan.Step) int {
		if s.Action != plan.Rename {
			return 2
		}
		return strings.Count(s.Path, "/")
	}
	known, dirs := map[string]bool{}, map[string]bool{}
	for _, s := range d.plan.Steps {
		known[s.Path], dirs[path.Dir(s.Path)] = true, true
	}
	for _, s := range slices.SortedStableFunc(slices.Values(d.plan.Steps), func(a, b plan.Step) int { return rank(a) - rank(b) }) {
		check := d.queueExchange
		switch s.Action {
		case plan.Rename:
			check = func(s plan.Step) (bool, error) { return d.queueRename(s, known[s.To]) }
		case plan.AddDirectory:
			check = d.queueNewDir
		}
		left, err := check(s)
		if err != nil {
			return err
		}
		if known[s.To] = true; left {
			d.Steps = append(d.Steps, s)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.plan.Unchanged)) {
		if err := d.checkContent(d.currentPath(name), d.plan.Unchanged[name]); err != nil {
			return err
		}
		known[name] = true
	}
	for dir := range dirs {
		if err := d.checkNoNewFiles(dir, known); err != nil {
			return err
		}
	}
	return nil
}

// checkNoNewFiles checks that a partition has no file that the plan does not know, and adds it to changedDirs.
func (d *logDir) checkNoNewFiles(dir string, known map[string]bool) error {
	live := d.currentPath(dir)
	d.changedDirs[live], d.changedDirs[d.pathInPlan(plan.OldFilePath, dir)], d.changedDirs[d.pathInPlan(plan.NewFilePath, dir)] = true, true, true
	if dir == "." || !exists(live) {
		return nil
	}
	entries, err := os.ReadDir(live)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); !known[path.Join(dir, name)] && name[0] != '.' && (name != temporaryName || !d.resuming) {
			return changedError(filepath.Join(live, name), "was not there")
		}
	}
	_, err = d.checkDir(live)
	return err
}

// pathInPlan is where the plan keeps a step's file. place is plan.OldFilePath or plan.NewFilePath.
func (d *logDir) pathInPlan(place func(int, string) string, name string) string {
	return filepath.Join(d.PlanDir, place(d.indexInPlan, name))
}

// queueRename queues a rename if it is left to do. It decides that by the old name, since no other step uses it. freed
// says that a step moves aside the file that has the new name.
func (d *logDir) queueRename(s plan.Step, freed bool) (left bool, err error) {
	from, to := d.currentPath(s.Path), d.currentPath(s.To)
	if exists(from) {
		if err := d.checkContent(from, s.Old); err != nil || d.Undo {
			return false, err
		}
		if d.renames = append(d.renames, move{from: from, to: to}); freed {
			return true, nil
		}
		return true, d.checkContent(to, nil)
	}
	if d.renamed[s.Path], d.takenNames[s.To] = s.To, true; d.Undo {
		d.renames = append(d.renames, move{from: filepath.Join(d.Path, s.To), to: filepath.Join(d.Path, s.Path)})
	}
	return d.Undo, d.checkContent(to, s.Old)
}

// queueNewDir queues the making of a directory, or in an undo its removal, if that is left to do.
func (d *logDir) queueNewDir(s plan.Step) (left bool, err error) {
	dir := d.currentPath(s.Path)
	if left = exists(dir) == d.Undo; left {
		d.newDirs, err = append(d.newDirs, move{from: dir, to: dir, attributes: &d.attributes}), checkOwner(d.Path, d.attributes)
	}
	return left, err
}

// queueExchange queues what is left to do of a step that moves one thing out of the log directory, another in, or both.
func (d *logDir) queueExchange(s plan.Step) (left bool, err error) {
	live := d.currentPath(s.Path)
	leaving, out := s.Old, move{from: live, to: d.pathInPlan(plan.OldFilePath, s.Path)}
	arriving, in := s.New, move{from: d.pathInPlan(plan.NewFilePath, s.Path), to: live}
	if d.Undo {
		original := filepath.Join(d.Path, s.Path)
		leaving, out, arriving, in = s.New, move{from: original, to: in.from}, s.Old, move{from: out.to, to: original}
	}
	present := exists(live)
	// A directory that was being moved between disks is in two parts.
	split := d.resuming && s.Old != nil && s.Old.Kind == plan.Directory && exists(d.pathInPlan(plan.OldFilePath, s.Path))
	switch {
	case split && present:
		if !d.Undo {
			return true, d.addMove(&d.movesOut, out, live)
		}
		return true, d.addMove(&d.movesIn, in, in.from)
	case present && arriving != nil && d.checkContent(live, arriving) == nil:
		return false, nil
	case present:
		if err := d.checkContent(live, leaving); err != nil {
			return false, err
		}
		if exists(out.to) && d.checkContent(out.to, leaving) != nil {
			return false, fmt.Errorf("%s: is in the way of %s, and differs from it; make a new plan", out.to, live)
		}
		if err := d.addMove(&d.movesOut, out, live); err != nil {
			return false, err
		}
	case leaving != nil && d.checkContent(out.to, leaving) != nil && (!d.Undo || !d.resuming):
		return false, changedError(cmp.Or(live, s.Path), "was there")
	}
	if arriving == nil {
		return present, nil
	}
	if err := d.checkContent(in.from, arriving); err != nil {
		return false, fmt.Errorf("%s: is missing from the plan, or damaged", in.from)
	}
	if !d.Undo {
		in.attributes, in.keepsSource = new(d.attributesFor(s, live, out.to)), true
	}
	return true, d.addMove(&d.movesIn, in, in.from)
}

// addMove checks the move of the file or directory that is now at path, and adds it to moves.
func (d *logDir) addMove(moves *[]move, m move, path string) error {
	if m.attributes != nil {
		if err := checkOwner(m.to, *m.attributes); err != nil {
			return err
		}
	}
	copied := !d.sameDisk(path, m.to)
	err := filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		switch m.size += allocatedBytes(info); {
		case info.IsDir():
			err = checkWritable(path)
		case !copied:
		case plan.KindOf(info.Mode()) == plan.Other:
			err = fmt.Errorf("%s: is not a file, so it cannot be copied to the plan's disk; move it away yourself", path)
		default:
			// A sector that cannot be read would stop the copy half-way.
			if _, err = d.contentOf(path, true); err != nil {
				err = fmt.Errorf("%w; put the plan on the same disk, so that this file need not be copied", err)
			}
		}
		if err == nil && copied && m.attributes == nil {
			err = checkOwner(path, attributesOf(info))
		}
		return err
	})
	*moves = append(*moves, m)
	return err
}

// attributesFor gives a new file the owner and mode of the one that it replaces, or else those of its directory.
func (d *logDir) attributesFor(s plan.Step, live, aside string) Attributes {
	like := d.attributes.forFileInside()
	if info, err := os.Stat(filepath.Dir(live)); err == nil {
		like = attributesOf(info).forFileInside()
	}
	for _, path := range []string{aside, live} {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			like = attributesOf(info)
		}
	}
	like.Modified = s.Modified
	return like
}
