// Package finding is the one way to report that something is wrong. A check names
// a code and states the conditions. This package alone decides the severity,
// the effect and the remedy.
//
// Every layer from logdir up makes findings, and only output prints them.
package finding

import (
	"cmp"
	"fmt"
	"strings"

	"kseg/internal/kafka"
)

// Unknown stands for a number that is not known or does not apply.
const Unknown = -1

// Finding is one fault, or one thing worth knowing.
type Finding struct {
	Code Code
	Assessment
	// Topic is empty, and Partition Unknown, if the directory's name does not give them.
	Topic     string
	Partition int32
	File      string
	// Position and Length are the bytes at fault, and FileSize is for drawing them.
	Position, Length, FileSize int64
	FirstOffset, LastOffset    int64
	Message                    string
	// Brief, if set, is the part of Message that differs between partitions. A table then prints all findings of the
	// code as one.
	Brief string
	// Target is the file or directory that the remedy's action is for, and Destination
	// where a Rename puts it.
	Target, Destination string
}

// New makes a finding with the code's usual assessment.
func New(code Code, file, message string) Finding {
	return Finding{
		Code: code, Assessment: catalogue[code].usualAssessment, File: file, Target: file, Message: message,
		Partition: Unknown, Position: Unknown, Length: Unknown, FileSize: Unknown, FirstOffset: Unknown, LastOffset: Unknown,
	}
}

// InPartition says which partition the finding is about.
func (f Finding) InPartition(name kafka.TopicPartition) Finding {
	f.Topic, f.Partition = name.Topic, name.Number
	return f
}

// TopicPartition is the partition that the finding is about.
func (f Finding) TopicPartition() kafka.TopicPartition {
	return kafka.TopicPartition{Topic: f.Topic, Number: f.Partition}
}

// Bytes returns the finding with the bytes that are at fault, in a file of fileSize.
func (f Finding) Bytes(position, length, fileSize int64) Finding {
	f.Position, f.Length, f.FileSize = position, length, fileSize
	return f
}

// Offsets returns the finding with the offsets that are affected.
func (f Finding) Offsets(first, last int64) Finding {
	f.FirstOffset, f.LastOffset = first, last
	return f
}

// WithTarget says which file the remedy is for, where that is not the one at fault.
func (f Finding) WithTarget(target string) Finding {
	f.Target = target
	return f
}

// WithDestination says what the target should be called.
func (f Finding) WithDestination(destination string) Finding {
	f.Destination = destination
	return f
}

// With assesses the finding again, under one more condition.
func (f Finding) With(condition Condition) Finding {
	for _, exception := range catalogue[f.Code].exceptions {
		if exception.condition == condition {
			f.Assessment = exception.assessment
			return f
		}
	}
	f.Assessment = condition.apply(f.Assessment)
	return f
}

// WithIf is With for a condition that may not hold.
func (f Finding) WithIf(holds bool, condition Condition) Finding {
	if holds {
		return f.With(condition)
	}
	return f
}

// Reporter receives a command's findings and failures. An error from it ends the command.
type Reporter interface {
	// Finding takes one finding.
	Finding(Finding) error
	// Failure takes an input that could not be read. The work goes on without it.
	Failure(error)
}

// Discard is a Reporter that drops everything.
type Discard struct{}

// Finding does nothing.
func (Discard) Finding(Finding) error { return nil }

// Failure does nothing.
func (Discard) Failure(error) {}

// FirstFailure is a Reporter that keeps the first file that could not be read, and drops the findings.
type FirstFailure struct {
	Discard
	Err error
}

// Failure keeps the first error.
func (f *FirstFailure) Failure(err error) { f.Err = cmp.Or(f.Err, err) }

// Tally counts findings and failures.
type Tally struct {
	Errors, Warnings, Notes, Failures int64
}

// Add counts a finding.
func (t *Tally) Add(f Finding) {
	*[...]*int64{&t.Notes, &t.Warnings, &t.Errors}[f.Severity]++
}

// JoinFirst lists names in a message, and counts those beyond the first few.
func JoinFirst(names []string, few int) string {
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
