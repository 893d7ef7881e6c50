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

// Effect is the worst that follows if a broker starts on the files as they are.
type Effect uint8

// The effects, in rising order. All but None are errors.
const (
	None Effect = iota
	// WrongAnswers means that the broker serves or deletes what it should not.
	WrongAnswers
	// BlocksReaders means that consumers and followers stop there.
	BlocksReaders
	// Lost means that records are gone already.
	Lost
	// Discards means that the start throws readable records away.
	Discards
	// NoStart means that the broker exits, or takes the log directory offline.
	NoStart
)

func (e Effect) String() string {
	return [...]string{"none", "wrong-answers", "blocks-readers", "lost", "discards", "no-start"}[e]
}

// Assessment is what this package decides about a finding.
type Assessment struct {
	Severity Severity
	Effect   Effect
	Remedy
}

func note(remedy Remedy) Assessment                     { return Assessment{Note, None, remedy} }
func warning(remedy Remedy) Assessment                  { return Assessment{Warning, None, remedy} }
func errorWith(effect Effect, remedy Remedy) Assessment { return Assessment{Error, effect, remedy} }
