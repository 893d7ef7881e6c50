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
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
)

const (
	// maxRequests limits the prefetch requests in progress.
	maxRequests = 192
	pageSize    = 1000
)

// client sends ListObjectsV2 and GetObject requests to one bucket.
type client struct {
	bucket    string
	api       *sdk.Client
	transport *http.Transport
	// region is set once the server has said that the bucket is elsewhere.
	region atomic.Pointer[string]
	retrier
}

var errEndpoint = errors.New("the endpoint must be a URL like https://HOST:PORT, with no user, password or query in it")

func newClient(ctx context.Context, bucket, endpoint string) (*client, error) {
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
	c := &client{bucket: bucket, transport: builder.GetTransport(), retrier: newRetrier(settings.RetryMaxAttempts)}
	c.api = sdk.NewFromConfig(settings, func(o *sdk.Options) {
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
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
			return nil, errEndpoint
		}
	}
	if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), credentialsError(err))
	}
	return c, nil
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
	return cmp.Or(context.Cause(ctx), c.explain(err, permission, key))
}

// page lists at most limit entries of a directory that begin with prefix. next is
// empty after the last page.
func (c *client) page(ctx context.Context, parent, prefix, token string, limit int32) (objects []*object, next string, err error) {
	input := &sdk.ListObjectsV2Input{
		Bucket: &c.bucket, Prefix: aws.String(parent + prefix), Delimiter: aws.String("/"), MaxKeys: &limit, EncodingType: types.EncodingTypeUrl,
	}
	if token != "" {
		input.ContinuationToken = &token
	}
	var reply *sdk.ListObjectsV2Output
	err = c.request(ctx, listPermission, parent+prefix, func(ctx context.Context, inRegion func(*sdk.Options), _ func()) (err error) {
		if reply, err = c.api.ListObjectsV2(ctx, input, inRegion); err == nil && reply.IsTruncated == nil && reply.Name == nil {
			err = errNoListing
		}
		return err
	})
	if err != nil {
		return nil, "", err
	}
	if aws.ToBool(reply.IsTruncated) {
		if next = aws.ToString(reply.NextContinuationToken); next == "" {
			return nil, "", errBrokenPaging
		}
	}
	return objectsIn(reply, parent, prefix), next, nil
}

// objectsIn returns the entries of a listing. An object that only marks the directory itself gets an empty name.
func objectsIn(reply *sdk.ListObjectsV2Output, parent, prefix string) []*object {
	objects := make([]*object, 0, len(reply.Contents)+len(reply.CommonPrefixes))
	add := func(key string, o object) {
		if decoded, err := url.QueryUnescape(key); err == nil && reply.EncodingType == types.EncodingTypeUrl {
			key = decoded
		}
		if !strings.HasPrefix(key, parent+prefix) {
			return
		}
		// The directory between two slashes has no other name than "/".
		if o.parent, o.name = parent, key[len(parent):]; strings.HasSuffix(o.name, "/") {
			o.name, o.dir = cmp.Or(strings.TrimSuffix(o.name, "/"), "/"), true
		}
		o.name = strings.Clone(o.name)
		objects = append(objects, &o)
	}
	for _, common := range reply.CommonPrefixes {
		add(aws.ToString(common.Prefix), object{})
	}
	for _, o := range reply.Contents {
		add(aws.ToString(o.Key), object{etag: bareETag(o.ETag), size: max(0, aws.ToInt64(o.Size)), modified: aws.ToTime(o.LastModified)})
	}
	return objects
}

func bareETag(etag *string) string {
	return strings.Trim(strings.TrimPrefix(aws.ToString(etag), "W/"), `"`)
}

// list reads every page.
func (c *client) list(ctx context.Context, parent, prefix string) ([]*object, error) {
	var all []*object
	seen := map[string]bool{}
	for token := ""; !seen[token]; {
		seen[token] = true
		objects, next, err := c.page(ctx, parent, prefix, token, pageSize)
		if err != nil {
			return nil, err
		}
		if all, token = append(all, objects...), next; next == "" {
			return inOrder(all), nil
		}
	}
	return nil, errBrokenPaging
}

// inOrder sorts a listing by name. An object with the name of a directory is dropped: some tools write one as a marker.
func inOrder(objects []*object) []*object {
	objects = slices.DeleteFunc(objects, func(o *object) bool { return o.name == "" })
	slices.SortFunc(objects, func(a, b *object) int {
		return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(b.Mode(), a.Mode()))
	})
	return slices.CompactFunc(objects, func(a, b *object) bool { return a.name == b.name })
}

// get fills p with the object's bytes from position on. If a reply breaks off, the next attempt asks for the rest.
func (c *client) get(ctx context.Context, o *object, p []byte, position int64) error {
	return c.request(ctx, getPermission, o.key(), func(ctx context.Context, inRegion func(*sdk.Options), progress func()) error {
		reply, err := c.api.GetObject(ctx, c.rangeOf(o.key(), position, len(p)), inRegion)
		if err != nil {
			return err
		}
		defer reply.Body.Close() //nolint:errcheck // It was only read.
		start, size := extentOf(reply)
		if etag := bareETag(reply.ETag); size >= 0 && size != o.size || etag != "" && o.etag != "" && etag != o.etag {
			return errChanged
		}
		if start != position {
			return errNoRanges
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

// describe asks for an object's first byte, for a user who may get it but not list it.
func (c *client) describe(ctx context.Context, parent, name string) (o *object, err error) {
	err = c.request(ctx, getPermission, parent+name, func(ctx context.Context, inRegion func(*sdk.Options), _ func()) error {
		reply, err := c.api.GetObject(ctx, c.rangeOf(parent+name, 0, 1), inRegion)
		if err != nil {
			return err
		}
		defer reply.Body.Close() //nolint:errcheck // It was only read.
		o = &object{parent: parent, name: name, etag: bareETag(reply.ETag), modified: aws.ToTime(reply.LastModified)}
		if _, o.size = extentOf(reply); o.size < 0 {
			return errNoRanges
		}
		return nil
	})
	return o, err
}

func (c *client) rangeOf(key string, position int64, length int) *sdk.GetObjectInput {
	return &sdk.GetObjectInput{Bucket: &c.bucket, Key: &key, Range: aws.String(fmt.Sprintf("bytes=%d-%d", position, position+int64(length)-1))}
}

// extentOf returns where a reply's bytes start, and the size of the whole object or -1.
func extentOf(reply *sdk.GetObjectOutput) (start, size int64) {
	if reply.ContentRange == nil {
		return 0, *cmp.Or(reply.ContentLength, aws.Int64(-1))
	}
	start, size = -1, -1
	_, _ = fmt.Sscanf(*reply.ContentRange, "bytes %d-%d/%d", &start, new(int64), &size) // What is not there stays unknown.
	return start, size
}
