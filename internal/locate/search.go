package locate

// Search sums up the look-ups of one target in several partitions.
type Search struct {
	Target Target
	// Summarises says that the partitions which merely lack the target are summed up, not listed one by one.
	Summarises bool
	// Searched counts the partitions, and Found those that have the target.
	Searched, Found int64
	// Lacking names the partitions that are summed up, by the reason.
	Lacking map[Reason][]string
}

// IsSummarised reports whether a partition's result goes into Lacking.
func (s *Search) IsSummarised(l *Location) bool { return s.Summarises && !l.Found() && !l.Hidden() }

// Add counts one partition's result.
func (s *Search) Add(l *Location) {
	switch s.Searched++; {
	case l.Found():
		s.Found++
	case s.IsSummarised(l):
		if s.Lacking == nil {
			s.Lacking = map[Reason][]string{}
		}
		s.Lacking[l.Reason] = append(s.Lacking[l.Reason], l.PartitionName())
	}
}
