package s3

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

// retrier replaces the SDK's retries. They do not cover a body that breaks off, and a few dozen throttled
// requests in parallel would use up their quota.
type retrier struct {
	attempts int
	// The pause starts at firstPause, and doubles with each attempt. idleTimeout is how long a server may send nothing.
	firstPause, idleTimeout time.Duration
	// failuresInARow counts the latest requests that used up their attempts.
	failuresInARow *atomic.Int64
}

// newRetrier takes the number of attempts that the AWS settings give, or 0.
func newRetrier(attempts int) retrier {
	return retrier{cmp.Or(attempts, 6), 100 * time.Millisecond, 30 * time.Second, new(atomic.Int64)}
}

// exhaustedError is the last error of a request that failed every time.
type exhaustedError struct {
	error
	attempts int
}

func (e *exhaustedError) Unwrap() error { return e.error }

// retry calls attempt, which calls progress whenever bytes arrive.
func (r retrier) retry(ctx context.Context, attempt func(ctx context.Context, progress func()) error) error {
	const failuresInOutage, longestPause = 4, 10 * time.Second
	attempts := r.attempts
	// In an outage, waiting for all attempts on every object would take hours.
	if r.failuresInARow.Load() >= failuresInOutage {
		attempts = min(attempts, 2)
	}
	for made, pause := 1, r.firstPause; ; made, pause = made+1, min(2*pause, longestPause) {
		err := r.withIdleTimeout(ctx, attempt)
		if err == nil || ctx.Err() != nil || !isRetriable(err) {
			r.failuresInARow.Store(0)
			return err
		}
		if made >= attempts {
			r.failuresInARow.Add(1)
			return &exhaustedError{err, made}
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause/2 + rand.N(pause)):
		}
	}
}

// withIdleTimeout cancels an attempt on which nothing arrives.
func (r retrier) withIdleTimeout(ctx context.Context, attempt func(context.Context, func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(r.idleTimeout, func() { cancel(errIdleTimeout) })
	defer timer.Stop()
	if err := attempt(ctx, func() { timer.Reset(r.idleTimeout) }); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// isRetriable reports whether another attempt could succeed.
func isRetriable(err error) bool {
	status := statusOf(err)
	switch {
	case errors.Is(err, errBrokeOff), errors.Is(err, errIdleTimeout), status == http.StatusOK:
		return true
	case status == http.StatusTooManyRequests, status >= 500 && status != http.StatusNotImplemented:
		return true
	}
	return !isUntrustedCertificate(err) && retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary
}
