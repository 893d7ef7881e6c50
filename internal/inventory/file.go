package inventory

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unique"

	"github.com/klauspost/compress/gzip"

	"kseg/internal/agree"
	"kseg/internal/broker/load"
	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/row"
)

// Version is the version of the file's format: JSON Lines in gzip, each line with its type first.
const Version = 1

const (
	filePrefix   = `{"type":"inventory"`
	maxLineBytes = 256 << 20
)

// line is any line of the file. One of its parts is set.
type line struct {
	Type    string `json:"type"`
	Version int    `json:"version,omitempty"`
	*Node
	Replica  *Replica       `json:"replica,omitempty"`
	Finding  *findingRow    `json:"finding,omitempty"`
	Metadata *Metadata      `json:"metadata,omitempty"`
	Clients  *Clients       `json:"clients,omitempty"`
	Logs     *agree.Summary `json:"logs,omitempty"`
}

type findingRow struct {
	Code        string `json:"code"`
	Severity    string `json:"severity"`
	Effect      string `json:"effect"`
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	File        string `json:"file"`
	Position    int64  `json:"position"`
	Length      int64  `json:"length"`
	FileSize    int64  `json:"fileSize"`
	FirstOffset int64  `json:"firstOffset"`
	LastOffset  int64  `json:"lastOffset"`
	Message     string `json:"message"`
	Advice      string `json:"advice"`
}

// Encode gives the node's file.
func (n *Node) Encode() ([]byte, error) {
	state, err := n.Metadata()
	if err != nil {
		return nil, err
	}
	clients, err := n.Clients()
	if err != nil {
		return nil, err
	}
	logs, err := n.Logs()
	if err != nil {
		return nil, err
	}
	// The logs line of every node is read a second time, so it comes early in the file.
	lines := []line{{Type: "inventory", Version: Version, Node: n}, {Type: "logs", Logs: logs}}
	for _, r := range n.Replicas {
		lines = append(lines, line{Type: "replica", Replica: r})
	}
	for _, f := range n.Findings {
		lines = append(lines, line{Type: "finding", Finding: &findingRow{
			string(f.Code), f.Severity.String(), f.Effect.String(), f.Topic, f.Partition, f.File,
			f.Position, f.Length, f.FileSize, f.FirstOffset, f.LastOffset, f.Message, string(f.Advice),
		}})
	}
	var file bytes.Buffer
	compressor := gzip.NewWriter(&file)
	encoder := json.NewEncoder(compressor)
	for _, l := range append(lines, line{Type: "metadata", Metadata: state}, line{Type: "clients", Clients: clients}, line{Type: "end"}) {
		if err := encoder.Encode(l); err != nil {
			return nil, err
		}
	}
	err = compressor.Close()
	return file.Bytes(), err
}

// IsFile reports whether path is a local file that begins as an inventory does.
func IsFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	start := make([]byte, len(filePrefix))
	return readDecompressed(path, func(text io.Reader) error {
		_, err := io.ReadFull(text, start)
		return err
	}) == nil && string(start) == filePrefix
}

// readDecompressed reads a file, which the user may have decompressed.
func readDecompressed(path string, read func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text := bufio.NewReader(file)
	if first, _ := text.Peek(1); string(first) == "{" {
		return read(text)
	}
	decompressed, err := gzip.NewReader(text)
	if err != nil {
		return err
	}
	return read(decompressed)
}

// eachLine decodes the lines of some types, and checks that the file is whole. Given one type, it stops at the first such line.
func eachLine(path string, take func(*line) error, types ...string) error {
	err := readDecompressed(path, func(text io.Reader) error {
		lines, kind := bufio.NewScanner(text), ""
		lines.Buffer(nil, maxLineBytes)
		for number := 1; lines.Scan() && lines.Err() == nil; number++ {
			if !bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"`)) || number > 1 && bytes.HasPrefix(lines.Bytes(), []byte(filePrefix)) {
				return fmt.Errorf("line %d is not a line of this inventory", number)
			}
			if kind = string(row.TypeOf(lines.Bytes())); !slices.Contains(types, kind) {
				continue
			}
			var l line
			err := json.Unmarshal(lines.Bytes(), &l)
			if number == 1 && l.Version != Version && (err == nil || l.Version != 0) {
				return fmt.Errorf("the inventory has format version %d, and this kseg reads version %d; use the kseg that wrote it", l.Version, Version)
			}
			if err == nil {
				err = take(&l)
			}
			if err != nil {
				return fmt.Errorf("line %d of the inventory is damaged: %w", number, err)
			}
			if len(types) == 1 {
				return nil
			}
		}
		if err := lines.Err(); err != nil {
			return fmt.Errorf("the inventory is damaged or cut short: %w; copy it again", err)
		}
		if kind != "end" {
			return errors.New("the inventory is cut short; copy it again")
		}
		return nil
	})
	if err != nil {
		return logdir.InputError(path, err)
	}
	return nil
}

var errInvalidField = errors.New("a field is missing or out of range")

// Read reads a file that IsFile accepts. It skips the types of line and the fields that it does not know.
func Read(path string) (*Node, error) {
	var n *Node
	err := eachLine(path, func(l *line) error {
		switch {
		case l.Type == "inventory" && l.Node != nil && len(l.Dirs) > 0 && !slices.ContainsFunc(l.Forecasts, func(f *load.Forecast) bool { return f == nil || f.Release == nil || len(f.Dirs) == 0 }):
			n = l.Node
			return nil
		case n != nil && l.Replica != nil:
			return n.addReplica(l.Replica)
		case n != nil && l.Finding != nil:
			return n.addFinding(l.Finding)
		}
		return errInvalidField
	}, "inventory", "replica", "finding")
	if err != nil {
		return nil, err
	}
	// Many nodes are in memory at once, so their slices keep no spare capacity.
	n.Findings = slices.Clone(n.Findings)
	n.Metadata = func() (state *Metadata, err error) {
		err = eachLine(path, func(l *line) error { state = l.Metadata; return nil }, "metadata")
		return state, err
	}
	n.Logs = func() (logs *agree.Summary, err error) {
		err = eachLine(path, func(l *line) error {
			if logs = l.Logs; logs != nil && !logs.Valid() {
				return errInvalidField
			}
			return nil
		}, "logs")
		return logs, err
	}
	n.Clients = func() (*Clients, error) {
		clients := new(Clients)
		err := eachLine(path, func(l *line) error {
			if clients = l.Clients; clients == nil {
				return errInvalidField
			}
			return nil
		}, "clients")
		return clients, err
	}
	return n, nil
}

// intern keeps one copy of a text that many lines repeat.
func intern(text string) string { return unique.Make(text).Value() }

func (n *Node) addReplica(r *Replica) error {
	if r.Start < 0 || r.End.Offset < r.Start {
		return errInvalidField
	}
	r.Topic, r.TopicID, r.Segments = intern(r.Topic), intern(r.TopicID), slices.Clone(r.Segments)
	r.Epochs, r.Holes = epoch.History(nil).Append(r.Epochs...), cluster.Union(r.Holes...)
	r.UnconfirmedHoles = cluster.Union(r.UnconfirmedHoles...)
	n.Replicas = append(n.Replicas, r)
	return nil
}

func (n *Node) addFinding(f *findingRow) error {
	const maxFileBytes = 1 << 50
	assessment, known := finding.ParseAssessment(f.Severity, f.Effect, finding.Advice(intern(f.Advice)))
	if !known || strings.Trim(f.Code, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" || max(f.Position, f.Length) > maxFileBytes {
		return errInvalidField
	}
	n.Findings = append(n.Findings, finding.Finding{
		Code: finding.Code(intern(f.Code)), Assessment: assessment, Topic: intern(f.Topic), Partition: f.Partition, File: f.File,
		Position: f.Position, Length: f.Length, FileSize: f.FileSize, FirstOffset: f.FirstOffset, LastOffset: f.LastOffset, Message: intern(f.Message),
	})
	return nil
}
