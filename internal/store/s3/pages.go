package s3

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// maxEmptyPages ends a listing that would go on for ever. S3 sends empty pages while it passes over delete markers.
const maxEmptyPages = 10_000

// list returns the entries of a directory that begin with prefix.
func (c *client) list(ctx context.Context, parent, prefix string) ([]*object, error) {
	objects, err := c.listEntries(ctx, parent, prefix, false)
	return sortListing(objects), err
}

// listEntries returns a directory's entries that begin with prefix. With firstOnly, it may leave out all but the first.
func (c *client) listEntries(ctx context.Context, parent, prefix string, firstOnly bool) ([]*object, error) {
	if prefix == "" || !c.onlyDirPrefixes.Load() {
		objects, err := c.listPages(ctx, parent, prefix, firstOnly)
		if prefix == "" || !errors.Is(err, errBadRequest) {
			return objects, err
		}
	}
	objects, err := c.listPages(ctx, parent, "", false)
	if err != nil {
		return nil, err
	}
	c.onlyDirPrefixes.Store(true)
	return slices.DeleteFunc(sortListing(objects), func(o *object) bool { return !strings.HasPrefix(o.name, prefix) }), nil
}

// listPages follows the continuation tokens. Any page may be short or empty, though more follow.
func (c *client) listPages(ctx context.Context, parent, prefix string, firstOnly bool) (all []*object, _ error) {
	seen, empty := map[string]bool{}, 0
	for token := ""; !seen[token] && empty < maxEmptyPages; {
		seen[token] = true
		limit := int32(pageSize)
		if firstOnly && token == "" {
			limit = 1
		}
		objects, next, err := c.listPage(ctx, parent, prefix, token, limit)
		if err != nil {
			return nil, err
		}
		if all, token = append(all, objects...), next; next == "" || firstOnly && len(all) > 0 {
			return all, nil
		}
		if empty++; len(objects) > 0 {
			empty = 0
		}
	}
	return nil, errBrokenPaging
}

// listPage lists at most limit entries of a directory that begin with prefix. next is
// empty after the last page.
func (c *client) listPage(ctx context.Context, parent, prefix, token string, limit int32) (objects []*object, next string, err error) {
	input := &sdk.ListObjectsV2Input{
		Bucket: &c.bucket, Prefix: aws.String(parent + prefix), Delimiter: aws.String("/"), MaxKeys: &limit, EncodingType: types.EncodingTypeUrl,
		RequestPayer: c.payer(),
	}
	if token != "" {
		input.ContinuationToken = &token
	}
	var reply *sdk.ListObjectsV2Output
	err = c.request(ctx, listPermission, parent+prefix, func(ctx context.Context, inRegion func(*sdk.Options), _ func()) (err error) {
		if reply, err = c.api.ListObjectsV2(ctx, input, inRegion); err == nil && reply.IsTruncated == nil && reply.Name == nil {
			err = errNotAListing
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

// sortListing sorts a listing by name. An object with the name of a directory is dropped: some tools write one as a marker.
func sortListing(objects []*object) []*object {
	objects = slices.DeleteFunc(objects, func(o *object) bool { return o.name == "" })
	slices.SortFunc(objects, func(a, b *object) int {
		return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(b.Mode(), a.Mode()))
	})
	return slices.CompactFunc(objects, func(a, b *object) bool { return a.name == b.name })
}
