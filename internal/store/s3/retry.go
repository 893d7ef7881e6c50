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

// retrier stands in for the SDK's, which does not cover a body that breaks off,
// and whose quota a few dozen throttled requests in parallel would use up.
type retrier struct {
	attempts int
	// firstPause doubles with each attempt. patience is how long a server may be silent.
	firstPause, patience time.Duration
	// hopeless counts the requests in a row that used up their attempts.
	hopeless *atomic.Int64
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
	const outage, longestPause = 4, 10 * time.Second
	attempts := r.attempts
	// In an outage, a bucket's every object is not waited for in turn.
	if r.hopeless.Load() >= outage {
		attempts = min(attempts, 2)
	}
	for made, pause := 1, r.firstPause; ; made, pause = made+1, min(2*pause, longestPause) {
		err := r.watch(ctx, attempt)
		if err == nil || ctx.Err() != nil || !mayPass(err) {
			r.hopeless.Store(0)
			return err
		}
		if made >= attempts {
			r.hopeless.Add(1)
			return &exhaustedError{err, made}
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause/2 + rand.N(pause)):
		}
	}
}

// watch ends an attempt on which nothing arrives.
func (r retrier) watch(ctx context.Context, attempt func(context.Context, func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(r.patience, func() { cancel(errSilent) })
	defer timer.Stop()
	if err := attempt(ctx, func() { timer.Reset(r.patience) }); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// mayPass reports whether another attempt could do better.
func mayPass(err error) bool {
	status := statusOf(err)
	switch {
	case errors.Is(err, errBrokeOff), errors.Is(err, errSilent), status == http.StatusOK:
		return true
	case status == http.StatusTooManyRequests, status >= 500 && status != http.StatusNotImplemented:
		return true
	}
	return !untrusted(err) && retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary
}
