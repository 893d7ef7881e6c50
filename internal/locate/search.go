package locate

// Search sums up the look-ups of one target in several partitions.
type Search struct {
	Target Target
	// AnyPartition says that the target need only be in one of them.
	AnyPartition bool
	// Searched counts the partitions, and Found those that have the target.
	Searched, Found int64
	// Lacking names the partitions for which Passes holds, by the reason.
	Lacking map[Reason][]string

	missed bool
}

// Passes reports whether the partition merely lacks a target that it need not have.
func (s *Search) Passes(l *Location) bool { return s.AnyPartition && !l.Found() && !l.Hidden() }

// Add counts one partition's result in.
func (s *Search) Add(l *Location) {
	switch s.Searched++; {
	case l.Found():
		s.Found++
	case s.Passes(l):
		if s.Lacking == nil {
			s.Lacking = map[Reason][]string{}
		}
		s.Lacking[l.Reason] = append(s.Lacking[l.Reason], l.PartitionName())
	default:
		s.missed = true
	}
}

// Failed reports whether the target is in no partition, is not in one that must have it, or may be hidden in one.
func (s *Search) Failed() bool { return s.missed || s.Searched > 0 && s.Found == 0 }
