package salvage

import (
	"context"
	"fmt"

	"kseg/internal/finding"
	"kseg/internal/rebuild"
)

// Refusal means that a broker might serve or delete the wrong records from the copy. Each finding says what to give or decide.
type Refusal struct{ Findings []finding.Finding }

func (e *Refusal) Error() string {
	return fmt.Sprintf("%s: nothing was written: %s", e.Findings[0].File, e.Findings[0].Message)
}

// refuseIfAmbiguous refuses the copy if its log start offset lies beyond its end, or if neither the files nor the user
// say how a transaction ended, or where an aborted one began.
func (c *copier) refuseIfAmbiguous(ctx context.Context, outcome *rebuild.Result) error {
	p := c.partition
	if c.topicAndStart.logStart > outcome.End {
		return fmt.Errorf("%s: nothing was written: its log start offset %d is beyond its end at %d, so every record counts as deleted. To copy them all, give --%s 0",
			p.Path(), c.topicAndStart.logStart, outcome.End, LogStartFlag)
	}
	var questions []finding.Finding
	for _, t := range outcome.Undecided() {
		questions = append(questions, rebuild.DescribeMarker(p, t).With(finding.Undecided))
	}
	abandoned, err := c.options.Coordinator.AbandonedAmong(ctx, c.options.WalkOptions(), p, c.options.GivenOutcomes.MayBeRunning(p, outcome))
	if err != nil {
		return err
	}
	for _, t := range abandoned {
		questions = append(questions, rebuild.DescribeAbandoned(p, t).With(finding.Undecided))
	}
	for _, f := range outcome.UnknownAborts {
		f.Message += " " + remoteOrLogStartAdvice(p)
		questions = append(questions, f)
	}
	if len(questions) > 0 {
		return &Refusal{questions}
	}
	return nil
}
