package load

import (
	"path/filepath"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/store"
)

// checkCompressed reports the compressed files. kseg decompresses them, but a broker does not.
func (n *node) checkCompressed() {
	for _, d := range n.logDirs {
		root := store.Absolute(d.Path)
		for _, path := range d.Files.CompressedPaths() {
			dir := store.Absolute(store.Parent(path))
			// A repair plan may have moved the file since it was read.
			if _, err := d.Files.Stat(path); err != nil || dir != root && store.Parent(dir) != root {
				continue
			}
			f := finding.New(finding.CompressedFile, path, "The file is compressed, and a broker does not decompress it.")
			if name, inPartition := format.ParseDirName(filepath.Base(dir)); inPartition && dir != root {
				f.Topic, f.Partition = name.Topic, name.Partition
			}
			switch name := format.ParseFileName(filepath.Base(path)); {
			case name.Kind == format.UnknownFile:
				n.addBlocker(f)
			case name.Kind == format.LogFile && name.Exact:
				n.report(f.With(finding.FailsAfterStart))
			case name.Kind == format.LogFile:
				// The log is misnamed, which another finding reports.
			case name.Exact:
				n.report(f)
			default:
				f.Message = "The file is compressed, and a broker does not find it under this name."
				n.report(f)
			}
		}
	}
}
