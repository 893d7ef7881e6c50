package logdir

import (
	"path/filepath"

	"kseg/format"
)

// DeletedAboveStart lists the .log.deleted files that neither retention nor compaction explains. Each may be the only copy.
func (p *Partition) DeletedAboveStart() (paths []string) {
	if len(p.Leftovers) == 0 || p.Compacted() {
		return nil
	}
	start, lacksFirst := p.FormerStart()
	if !lacksFirst {
		start = p.LogStart()
	}
	for _, path := range p.Leftovers {
		name := format.ParseFileName(filepath.Base(path))
		if name.Kind != format.LogFile || name.State != format.Deleted || name.Offset < start {
			continue
		}
		if before := p.SegmentOf(name.Offset); before == nil || before.Offset < name.Offset && before.endOffset() <= name.Offset {
			paths = append(paths, path)
		}
	}
	return paths
}
