// Package finding is the one way to report that something is wrong: the finding
// itself, and the catalogue of its codes, severities and advice.
//
// Every layer from logdir up makes findings, and only output prints them.
package finding

// Severity says how much a finding matters.
type Severity uint8

// The severities, in rising order.
const (
	// Note is normal, but worth knowing.
	Note Severity = iota
	// Warning is for a person to look at.
	Warning
	// Error means that data is lost or unreadable, or the broker would fail or answer wrongly.
	Error
)

func (s Severity) String() string { return [...]string{"note", "warning", "error"}[s] }

// Unknown stands for a number that is not known or does not apply.
const Unknown = -1

// Finding is one fault, or one thing worth knowing.
type Finding struct {
	Severity Severity
	Code     Code
	// Topic is empty, and Partition Unknown, if the directory's name does not give them.
	Topic     string
	Partition int32
	File      string
	// Position and Length are the bytes at fault, and FileSize is for drawing them.
	Position, Length, FileSize int64
	FirstOffset, LastOffset    int64
	Message                    string
	Advice                     Advice
}

// New makes a finding with the code's usual severity and advice.
func New(code Code, file, message string) Finding {
	entry := catalogue[code]
	return Finding{
		Severity: entry.severity, Code: code, File: file, Message: message, Advice: entry.advice,
		Partition: Unknown, Position: Unknown, Length: Unknown, FileSize: Unknown, FirstOffset: Unknown, LastOffset: Unknown,
	}
}

// Bytes says which bytes are at fault, in a file of fileSize.
func (f Finding) Bytes(position, length, fileSize int64) Finding {
	f.Position, f.Length, f.FileSize = position, length, fileSize
	return f
}

// Offsets says which offsets are affected.
func (f Finding) Offsets(first, last int64) Finding {
	f.FirstOffset, f.LastOffset = first, last
	return f
}

// As replaces the severity and the advice, where the context calls for others.
func (f Finding) As(severity Severity, advice Advice) Finding {
	f.Severity, f.Advice = severity, advice
	return f
}

// Reporter receives what a command meets on its way. An error from it ends the command.
type Reporter interface {
	Finding(Finding) error
	// Failure takes an input that could not be read. The work goes on without it.
	Failure(error)
}

// Tally counts findings and failures.
type Tally struct {
	Errors, Warnings, Notes, Failures int64
}

// Add counts a finding.
func (t *Tally) Add(f Finding) {
	*[...]*int64{&t.Notes, &t.Warnings, &t.Errors}[f.Severity]++
}
