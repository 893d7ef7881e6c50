package load

import (
	"path/filepath"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/store"
)

// checkPacked reports the files that kseg could read only by unpacking them, which a broker does not do.
func (n *node) checkPacked() {
	for _, d := range n.disks {
		root := store.Absolute(d.Path)
		for _, path := range d.Files.Compressed() {
			dir := store.Absolute(store.Parent(path))
			// A plan may have moved it since.
			if _, err := d.Files.Stat(path); err != nil || dir != root && store.Parent(dir) != root {
				continue
			}
			f := finding.New(finding.PackedFile, path, "The file is packed, and a broker reads its bytes as they are.")
			if name, inPartition := format.ParseDirName(filepath.Base(dir)); inPartition && dir != root {
				f.Topic, f.Partition = name.Topic, name.Partition
			}
			switch name := format.ParseFileName(filepath.Base(path)); {
			case name.Kind == format.UnknownFile:
				n.block(f)
			case name.Kind == format.LogFile && name.Exact:
				n.report(f.With(finding.FailsAfterStart))
			case name.Kind == format.LogFile:
				// It is misnamed, and has its finding.
			case name.Exact:
				n.report(f)
			default:
				f.Message = "The file is packed, and a broker does not find it under this name."
				n.report(f)
			}
		}
	}
}
