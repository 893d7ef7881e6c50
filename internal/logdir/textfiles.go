package logdir

import (
	"kseg/internal/epoch"
	"kseg/internal/kafka"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// OffsetFile is one of a log directory's checkpoints.
type OffsetFile struct {
	Path string
	// Offsets is nil if the entries cannot be read. A file with a byte order mark or blank lines has both
	// Offsets and an Err.
	Offsets sidefile.Offsets
	Err     error
}

// Checkpoint reads a checkpoint, once. A missing one is empty.
func (d *LogDir) Checkpoint(which sidefile.Checkpoint) *OffsetFile { return d.checkpoints[which]() }

func (f *Files) readOffsetFile(path string) *OffsetFile {
	file := &OffsetFile{Path: path}
	text, err := f.ReadFile(path)
	if err == nil {
		file.Offsets, file.Err = sidefile.ParseOffsets(string(text))
	} else if !IsAbsent(err) {
		file.Err = err
	}
	return file
}

// MetaFile is a log directory's meta.properties.
type MetaFile struct {
	sidefile.Meta
	Path   string
	Exists bool
	// Err is why it cannot be used. Meta still has the fields that can be read.
	Err error
}

// OfZooKeeper reports whether the file is valid, and of the version that a broker in ZooKeeper mode writes.
func (m MetaFile) OfZooKeeper() bool { return m.Exists && m.Err == nil && m.Version == 0 }

// ReadMeta reads meta.properties as it is now.
func (d *LogDir) ReadMeta() MetaFile {
	file := MetaFile{Path: store.Join(d.Path, sidefile.MetaName)}
	data, err := d.Files.ReadFile(file.Path)
	file.Meta, file.Err = sidefile.ParseMeta(data)
	if file.Exists = !IsAbsent(err); file.Exists && err != nil {
		file.Err = err
	}
	return file
}

// readText parses a partition's text file. One that is not there gives absent.
func readText[T any](p *Partition, path string, absent T, parse func(string) (T, error)) (T, error) {
	if path == "" {
		return absent, nil
	}
	text, err := p.Files.ReadFile(path)
	if err != nil {
		return absent, err
	}
	return parse(string(text))
}

// TopicID is the id in partition.metadata, or empty if the partition has none.
func (p *Partition) TopicID() (string, error) {
	return readText(p, p.TopicIDFile, "", sidefile.ParseTopicID)
}

// TopicUUID is TopicID, parsed. valid is false if the file is missing or cannot be read.
func (p *Partition) TopicUUID() (id kafka.UUID, valid bool) {
	text, _ := p.TopicID()
	return kafka.ParseUUID(text)
}

// Epochs reads leader-epoch-checkpoint.
func (p *Partition) Epochs() (epoch.History, error) {
	return readText(p, p.EpochsFile, nil, sidefile.ParseEpochs)
}

// EpochsLenient reads what it can of the whole partition's leader-epoch-checkpoint. complete is false if any of it is
// missing or malformed.
func (p *Partition) EpochsLenient() (history epoch.History, complete bool) {
	// A file that cannot be read is not complete, and verify reports it.
	text, _ := readText(p, p.Whole().EpochsFile, "", func(text string) (string, error) { return text, nil })
	return sidefile.ParseEpochsLenient(text)
}

// QuorumState reads the metadata log's quorum-state.
func (p *Partition) QuorumState() (sidefile.QuorumState, error) {
	return readText(p, p.QuorumStateFile, sidefile.NoQuorumState(), sidefile.ParseQuorumState)
}

// ReadFile reads a whole side file, compressed or not, up to the limit for its name.
func (f *Files) ReadFile(path string) ([]byte, error) {
	limit := limitOf(path)
	in, size, err := f.openWithSize(path, limit)
	if err != nil {
		return nil, err
	}
	defer in.close()
	return in.readAll(size, limit)
}
