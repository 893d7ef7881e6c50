package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
)

const (
	// maxRequests limits the prefetch requests in progress.
	maxRequests = 192
	// pageSize is the most entries that one request lists.
	pageSize = 1000
)

// client sends ListObjectsV2 and GetObject requests to one bucket.
type client struct {
	bucket    string
	options   Options
	api       *sdk.Client
	transport *http.Transport
	// region is set once the server has said that the bucket is elsewhere.
	region atomic.Pointer[string]
	// onlyDirPrefixes says that the bucket takes only prefixes that end in a slash, as a directory bucket does.
	onlyDirPrefixes atomic.Bool
	retrier
}

var errBadEndpoint = errors.New("the endpoint must be a URL like https://HOST:PORT, with no user, password or query in it")

func newClient(ctx context.Context, bucket string, options Options) (*client, error) {
	// The SDK adds AWS_CA_BUNDLE only to a client of this type.
	builder := awshttp.NewBuildableClient().
		WithDialerOptions(func(d *net.Dialer) { d.Timeout = 10 * time.Second }).
		WithTransportOptions(func(t *http.Transport) { t.MaxIdleConns, t.MaxIdleConnsPerHost = maxRequests, maxRequests })
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(builder), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("the AWS settings cannot be used: %w", err)
	}
	if built, ok := settings.HTTPClient.(*awshttp.BuildableClient); ok {
		builder = built
	}
	c := &client{bucket: bucket, options: options, transport: builder.GetTransport(), retrier: newRetrier(settings.RetryMaxAttempts)}
	c.api = sdk.NewFromConfig(settings, func(o *sdk.Options) {
		if options.Endpoint != "" {
			o.BaseEndpoint = &options.Endpoint
		}
		if options.Unsigned {
			o.Credentials = aws.AnonymousCredentials{}
		}
		if o.BaseEndpoint != nil {
			o.APIOptions = append(o.APIOptions, signPortably)
		}
		// Other stores seldom have a host name for each bucket.
		o.UsePathStyle = o.BaseEndpoint != nil
		o.Region = cmp.Or(o.Region, "us-east-1")
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		// A signed request must not follow a redirect to another host.
		o.HTTPClient = &http.Client{Transport: c.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	})
	if base := c.api.Options().BaseEndpoint; base != nil {
		// A password with "/" in it would be parsed as the host and the path, and then shown in errors.
		if u, err := url.Parse(*base); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.ContainsAny(*base, "@?#") {
			return nil, errBadEndpoint
		}
	}
	c.onlyDirPrefixes.Store(isDirectoryBucket(bucket))
	if options.Unsigned {
		return c, nil
	}
	if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), credentialsError(err))
	}
	return c, nil
}

func isDirectoryBucket(name string) bool {
	return strings.HasSuffix(name, "--x-s3") || strings.HasSuffix(name, "--xa-s3")
}

// signPortably keeps Accept-Encoding out of the signature, because Google Cloud Storage and some proxies change
// that header before the signature is checked. It moves the SDK's step that sets the header to after the signing.
func signPortably(stack *middleware.Stack) error {
	const id = "DisableAcceptEncodingGzip"
	if _, present := stack.Finalize.Get(id); !present {
		return nil
	}
	step, err := stack.Finalize.Remove(id)
	if err != nil {
		return err
	}
	return stack.Finalize.Add(step, middleware.After)
}

func (c *client) payer() types.RequestPayer {
	if c.options.RequesterPays {
		return types.RequestPayerRequester
	}
	return ""
}

// request makes a request with retries, and follows the bucket to its region.
func (c *client) request(ctx context.Context, permission, key string, attempt func(context.Context, func(*sdk.Options), func()) error) error {
	err := c.retry(ctx, func(ctx context.Context, progress func()) error {
		region := *cmp.Or(c.region.Load(), aws.String(c.api.Options().Region))
		inRegion := func(o *sdk.Options) { o.Region = region }
		err := attempt(ctx, inRegion, progress)
		if actual := regionIn(err); actual != "" && actual != region {
			region = actual
			c.region.Store(&actual)
			err = attempt(ctx, inRegion, progress)
		}
		return err
	})
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), c.userError(err, permission, key))
}

func bareETag(etag *string) string {
	return strings.Trim(strings.TrimPrefix(aws.ToString(etag), "W/"), `"`)
}

// get fills p with the object's bytes from position on. If a reply breaks off, the next attempt asks for the rest.
func (c *client) get(ctx context.Context, o *object, p []byte, position int64) error {
	return c.request(ctx, getPermission, o.key(), func(ctx context.Context, inRegion func(*sdk.Options), progress func()) error {
		reply, err := c.api.GetObject(ctx, c.rangeRequest(o.key(), position, len(p)), inRegion)
		if err != nil {
			return err
		}
		defer reply.Body.Close() //nolint:errcheck // It was only read.
		start, size := startAndSizeOf(reply)
		if etag := bareETag(reply.ETag); size >= 0 && size != o.size || etag != "" && o.etag != "" && etag != o.etag {
			return errReplaced
		}
		if start != position {
			return errRangeIgnored
		}
		for len(p) > 0 {
			n, err := reply.Body.Read(p)
			if p, position = p[n:], position+int64(n); n > 0 {
				progress()
			}
			if err != nil && len(p) > 0 {
				return errBrokeOff
			}
		}
		// Reading the end frees the connection for the next request.
		_, _ = io.CopyN(io.Discard, reply.Body, 1)
		return nil
	})
}

// statByGet asks for an object's first byte, for a user who may get it but not list it.
func (c *client) statByGet(ctx context.Context, parent, name string) (o *object, err error) {
	err = c.request(ctx, getPermission, parent+name, func(ctx context.Context, inRegion func(*sdk.Options), _ func()) error {
		reply, err := c.api.GetObject(ctx, c.rangeRequest(parent+name, 0, 1), inRegion)
		if err != nil {
			return err
		}
		defer reply.Body.Close() //nolint:errcheck // It was only read.
		o = &object{parent: parent, name: name, etag: bareETag(reply.ETag), modified: aws.ToTime(reply.LastModified)}
		if _, o.size = startAndSizeOf(reply); o.size < 0 {
			return errRangeIgnored
		}
		return nil
	})
	return o, err
}

func (c *client) rangeRequest(key string, position int64, length int) *sdk.GetObjectInput {
	return &sdk.GetObjectInput{
		Bucket: &c.bucket, Key: &key, Range: aws.String(fmt.Sprintf("bytes=%d-%d", position, position+int64(length)-1)), RequestPayer: c.payer(),
	}
}

// startAndSizeOf returns where a reply's bytes start, and the size of the whole object or -1.
func startAndSizeOf(reply *sdk.GetObjectOutput) (start, size int64) {
	if reply.ContentRange == nil {
		return 0, *cmp.Or(reply.ContentLength, aws.Int64(-1))
	}
	start, size = -1, -1
	_, _ = fmt.Sscanf(*reply.ContentRange, "bytes %d-%d/%d", &start, new(int64), &size) // What is not there stays unknown.
	return start, size
}
