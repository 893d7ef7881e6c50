package s3

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// The permissions that the two requests need.
const (
	listPermission = "s3:ListBucket"
	getPermission  = "s3:GetObject"
)

var (
	errReplaced = errors.New("was replaced in the bucket while it was being read; run again")
	// errDeleted does not wrap fs.ErrNotExist, which callers would treat as a segment that a running broker has
	// deleted.
	errDeleted      = errors.New("was deleted from the bucket, or expired, while it was being read; run again")
	errBrokeOff     = errors.New("the reply broke off")
	errIdleTimeout  = errors.New("the server stopped answering")
	errRangeIgnored = errors.New("the server did not send the range of bytes that was asked for")
	errNotAListing  = errors.New("the server's reply is not a bucket's listing; check the endpoint")
	errBrokenPaging = errors.New("the server sent part of a listing without a valid continuation token")
	errBadRequest   = errors.New("the server answered 400")
	errNoSuchKey    = &fsError{"the bucket has no such object, and none below it", fs.ErrNotExist}
)

// fsError has a message of its own, and wraps one of io/fs's errors.
type fsError struct {
	message string
	wrapped error
}

func (e *fsError) Error() string { return e.message }
func (e *fsError) Unwrap() error { return e.wrapped }

// userError returns the user's error for a failed request. It includes the reply's code but never its text,
// in which a server may repeat the request's credentials.
func (c *client) userError(err error, permission, key string) error {
	status, code := statusOf(err), codeOf(err)
	// The key may end in the query of a presigned URL that was pasted.
	key = strings.SplitAfter(key, "?")[0]
	what := fmt.Sprintf("key %q in bucket %s", key, c.bucket)
	if permission == listPermission {
		what = fmt.Sprintf("prefix %q in bucket %s", key, c.bucket)
	}
	if exhausted, ok := errors.AsType[*exhaustedError](err); ok {
		return fmt.Errorf("could not be read in %d attempts: %s", exhausted.attempts, causeText(exhausted.error))
	}
	switch code {
	case "NoSuchBucket":
		return fmt.Errorf("there is no bucket %s at this endpoint", c.bucket)
	case "ExpiredToken", "TokenRefreshRequired":
		return fmt.Errorf("the credentials have expired (%s); log in again", code)
	case "AllAccessDisabled", "AccountProblem":
		return fmt.Errorf("the store has disabled bucket %s, or its owner's account (%s)", c.bucket, code)
	case "UserProjectMissing":
		return fmt.Errorf("bucket %s is a requester-pays bucket of Google Cloud Storage, which kseg cannot pay for; copy it first", c.bucket)
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidSecurity":
		return fmt.Errorf("the server does not accept the credentials (%s), which need %s for %s; check the keys or the profile", code, permission, what)
	case "RequestTimeTooSkewed":
		return errors.New("the server refused the request because this machine's clock is wrong")
	case "InvalidObjectState":
		return errors.New("is in an archive storage class; restore it first")
	}
	switch {
	case strings.HasPrefix(code, "KMS."):
		return fmt.Errorf("is encrypted with a KMS key that cannot be used (%s)", code)
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return &fsError{"access denied: " + c.whyDenied(strings.ToLower(err.Error()), permission, what), fs.ErrPermission}
	case status == http.StatusBadRequest && strings.Contains(strings.ToLower(err.Error()), "stored using a form of server side encryption"):
		return errors.New("is encrypted with a customer's own key (SSE-C), which kseg cannot send; copy it first")
	case permission == getPermission && status == http.StatusNotFound:
		return errDeleted
	case permission == getPermission && status == http.StatusRequestedRangeNotSatisfiable:
		return errReplaced
	case status/100 == 3 || code == "AuthorizationHeaderMalformed":
		return fmt.Errorf("%s; set AWS_REGION to the bucket's region, or check the endpoint", causeText(err))
	case status == http.StatusNotFound:
		return errNotAListing
	case status == http.StatusBadRequest:
		return fmt.Errorf("%w %s", errBadRequest, cmp.Or(code, http.StatusText(status)))
	}
	return errors.New(causeText(err))
}

// whyDenied says why a request was denied, by the phrases that S3 puts in its reply.
func (c *client) whyDenied(reply, permission, what string) string {
	if permission == getPermission && strings.Contains(reply, "kms:decrypt") {
		permission = "kms:Decrypt"
	} else if isDirectoryBucket(c.bucket) {
		permission = "s3express:CreateSession"
	}
	if c.options.Unsigned {
		return fmt.Sprintf("the public lacks %s for %s; leave out --no-sign-request", permission, what)
	}
	policies := []string{"service control policy", "resource control policy", "VPC endpoint policy", "permissions boundary", "session policy", "resource-based policy", "identity-based policy"}
	if i := slices.IndexFunc(policies, func(policy string) bool { return strings.Contains(reply, strings.ToLower(policy)) }); i >= 0 {
		if strings.Contains(reply, "explicit deny") {
			return fmt.Sprintf("the %s denies %s for %s", policies[i], permission, what)
		}
		return fmt.Sprintf("no %s allows %s for %s", policies[i], permission, what)
	}
	lack := fmt.Sprintf("the credentials lack %s for %s", permission, what)
	// A requester-pays bucket gives no other sign than a plain denial.
	if !c.options.RequesterPays && strings.HasPrefix(permission, "s3:") {
		return lack + ", or the bucket needs --request-payer"
	}
	return lack
}

func causeText(err error) string {
	if status := statusOf(err); status == http.StatusOK {
		return "the server's reply broke off, or is not S3's"
	} else if status != 0 {
		return fmt.Sprintf("the server answered %d %s", status, cmp.Or(codeOf(err), http.StatusText(status)))
	}
	if isUntrustedCertificate(err) {
		return "the server's certificate is not trusted; name its authority's file in AWS_CA_BUNDLE"
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	return err.Error()
}

// credentialsError leaves out the provider's message, which can hold the secrets that a credential_process printed.
func credentialsError(err error) error {
	reason := "no AWS credentials were found"
	if code := codeOf(err); code != "" {
		reason += " (" + code + ")"
	}
	return errors.New(reason + "; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or log in again; " +
		"for a public bucket, add --no-sign-request")
}

func isUntrustedCertificate(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}

func responseOf(err error) *http.Response {
	if failed, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failed.Response != nil && failed.Response.Response != nil {
		return failed.Response.Response
	}
	return &http.Response{}
}

func statusOf(err error) int { return responseOf(err).StatusCode } //nolint:bodyclose // The SDK has closed it.

func regionIn(err error) string { return responseOf(err).Header.Get("X-Amz-Bucket-Region") } //nolint:bodyclose // The SDK has closed it.

// codeOf is the reply's error code, if it is a plain word.
func codeOf(err error) string {
	const longest = 50
	reply, ok := errors.AsType[smithy.APIError](err)
	if !ok || len(reply.ErrorCode()) > longest || strings.ContainsFunc(reply.ErrorCode(), func(r rune) bool { return !unicode.IsLetter(r) && r != '.' }) {
		return ""
	}
	return reply.ErrorCode()
}
