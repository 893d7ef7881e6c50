package finding

import "testing"

func TestEveryAssessmentHasAdviceAndOnlyErrorsHaveEffects(t *testing.T) {
	t.Parallel()
	general := []Condition{
		"", StopsBroker, CostsRecords, CutAtStart, InMetadataLog, InKRaftSnapshot, InBootstrap, RebuiltAtStart, BelowLogStart,
		LogDamaged, LogUnread, FileIgnored, NotCopied, CopiedWithFault, CopiedWhole,
	}
	for _, code := range Codes() {
		findings := []Finding{New(code, "", "")}
		for _, exception := range catalogue[code].exceptions {
			findings = append(findings, findings[0].With(exception.condition))
		}
		for _, before := range findings {
			for _, condition := range general {
				if f := before.With(condition); f.Advice == "" || f.Effect != None && f.Severity != Error {
					t.Errorf("%s, given that %s, is assessed as %+v", code, condition, f.Assessment)
				}
			}
		}
	}
}

func TestConditionsChangeTheAssessment(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		finding  Finding
		severity Severity
		effect   Effect
		action   Action
	}{
		{New(ZeroPadding, "", ""), Note, None, NoAction},
		{New(ZeroPadding, "", "").With(Sealed).With(StopsBroker), Error, NoStart, TrimPadding},
		{New(IndexMismatch, "", "").With(LogDamaged), Error, WrongAnswers, RewriteSegment},
		{New(IndexMismatch, "", "").With(LogUnread), Error, WrongAnswers, AskOperator},
		{New(BadCRC, "", "").With(InMetadataLog), Error, BlocksReaders, AskOperator},
		{New(BadCRC, "", "").With(StopsBroker).With(CostsRecords), Error, NoStart, RewriteSegment},
		{New(TornTail, "", "").With(InMetadataLog), Error, Lost, NoAction},
		{New(TornTail, "", "").With(InMetadataLog).With(CostsRecords), Error, Discards, AskOperator},
		{New(OffsetGap, "", "").WithIf(false, Compacted), Warning, None, AcceptLoss},
	} {
		if f := c.finding; f.Severity != c.severity || f.Effect != c.effect || f.Action != c.action {
			t.Errorf("%s is a %s with the effect %s and the action %d; want %s, %s, %d", f.Code, f.Severity, f.Effect, f.Action, c.severity, c.effect, c.action)
		}
	}
}

func TestEveryCodeIsDescribedOnce(t *testing.T) {
	t.Parallel()
	described := map[Code]int{}
	for _, section := range Sections {
		for _, d := range section.Descriptions {
			described[d.Code]++
			if d.Meaning == "" || d.BrokerBehaviour == "" || len(d.Summary()) > 100 {
				t.Errorf("%s needs a meaning with a short first sentence, and what the broker does: %+v", d.Code, d)
			}
		}
	}
	for _, code := range Codes() {
		if described[code] != 1 {
			t.Errorf("descriptions.go has %s %d times", code, described[code])
		}
	}
}
