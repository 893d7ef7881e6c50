package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Client queries a running registry, and asks for each schema only once.
type Client struct {
	ctx    context.Context
	base   *url.URL
	access Access
	http   http.Client
	// firstPause is the wait before a request is sent again. It doubles each time.
	firstPause time.Duration

	// One request is made at a time, so workers that need the same schema share it.
	mutex sync.Mutex
	// answers caches each request's result, by its context and path.
	answers map[string]answer
	// unknownSchemas counts the requested schemas that the registry does not have.
	unknownSchemas int
	// failure stops all further requests, so that each worker does not wait for its own timeout.
	failure        error
	subjectsListed bool
	// subjects is nil if the registry refuses to list them. Then probed has the subjects that were requested one by one.
	subjects subjectContexts
	probed   map[Use]string
}

type answer struct {
	schema *Schema
	err    error
}

const (
	// maxUnknownSchemas keeps binary data that only looks framed from flooding a registry.
	maxUnknownSchemas = 1000
	// A list of subjects may be longer than any schema.
	maxAnswerBytes = 4 * MaxSchemaBytes
)

// IsURL reports whether text names a registry rather than a path.
func IsURL(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(text), "://")
	return found && (scheme == "http" || scheme == "https")
}

// NewClient makes no request. A user and password in the address replace those of access.
func NewClient(ctx context.Context, address string, access Access) (*Client, error) {
	base, err := url.Parse(address)
	// The address is not repeated, because it may hold a password. One with "/", "?" or "#" in it
	// would be parsed as the host and the path, and its "@" comes after the host.
	if err != nil || base.Host == "" || strings.Contains(base.EscapedPath()+base.RawQuery+base.EscapedFragment(), "@") {
		return nil, errors.New("the registry's URL is not valid: write it as https://HOST:PORT, and give credentials in " + EnvUser + " and " + EnvPassword)
	}
	if base.User != nil {
		password, given := base.User.Password()
		if access.User, access.Token = base.User.Username(), ""; given {
			access.Password = password
		}
	}
	base.User, base.RawQuery, base.Fragment = nil, "", ""
	c := &Client{ctx: ctx, base: base, access: access, firstPause: 250 * time.Millisecond, answers: map[string]answer{}, probed: map[Use]string{}}
	c.http.Timeout = access.Timeout
	c.http.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		if next.URL.Scheme != base.Scheme || next.URL.Host != base.Host || len(earlier) > 5 {
			return fmt.Errorf("it redirects to %s://%s; give that URL if it is the registry", next.URL.Scheme, next.URL.Host)
		}
		return nil
	}
	return c, nil
}

// ByID implements Source.
func (c *Client) ByID(id int32, use Use) (*Schema, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := c.listSubjects(); err != nil {
		return nil, err
	}
	subject, query := c.subjects.find(use), ""
	if subject == "" {
		subject = c.subjects.find(Use{use.Topic, "value"})
	}
	context, _ := splitSubject(subject)
	if context != "" || c.subjects == nil && use.Topic != "" {
		// The registry picks the context by the subject.
		query = "subject=" + url.QueryEscape(cmp.Or(subject, use.Subject()))
	}
	schema, err := c.requestSchema(fmt.Sprintf("schema %d", id), context, fmt.Sprintf("schemas/ids/%d", id), query)
	if err == nil && schema.ID == 0 {
		schema.ID = id
	}
	return schema, err
}

// ByGUID implements Source.
func (c *Client) ByGUID(guid GUID) (*Schema, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	path := "schemas/guids/" + guid.String()
	_, asked := c.answers[path]
	schema, err := c.requestSchema("schema "+guid.String(), "", path, "")
	if err != nil || asked || schema.ID != 0 {
		return schema, err
	}
	// Its id, and the context of its references, take a request of their own.
	var list json.RawMessage
	if _, err := c.getJSON(path+"/ids", "", &list); err != nil {
		return nil, err
	}
	var ids []struct {
		Context string
		ID      int32
	}
	if json.Unmarshal(list, &ids) == nil && len(ids) > 0 {
		schema.ID, schema.context = ids[0].ID, strings.Trim(ids[0].Context, ":.")
	}
	return schema, nil
}

// ByVersion implements Source.
func (c *Client) ByVersion(subject string, number int32) (*Schema, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	version, query := strconv.Itoa(int(number)), "deleted=true"
	if number == Latest {
		version, query = "latest", ""
	}
	context, _ := splitSubject(subject)
	return c.requestSchema("version "+version+" of "+subject, context, "subjects/"+url.PathEscape(subject)+"/versions/"+version, query)
}

// SubjectFor implements Source.
func (c *Client) SubjectFor(use Use) (string, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := c.listSubjects(); err != nil || c.subjects != nil {
		return c.subjects.find(use), err
	}
	if _, asked := c.probed[use]; !asked {
		status, err := c.getJSON("subjects/"+url.PathEscape(use.Subject())+"/versions", "deleted=true", new([]int32))
		if err != nil {
			return "", err
		}
		if c.probed[use] = ""; status == http.StatusOK {
			c.probed[use] = use.Subject()
		}
	}
	return c.probed[use], nil
}

// listSubjects requests the subjects of every context, once. Some accounts are not allowed to.
func (c *Client) listSubjects() error {
	if c.subjectsListed {
		return c.failure
	}
	c.subjectsListed = true
	var list json.RawMessage
	_, err := c.getJSON("subjects", "deleted=true", &list)
	if names := []string(nil); json.Unmarshal(list, &names) == nil {
		c.subjects = subjectContexts{}
		for _, name := range names {
			c.subjects.add(name)
		}
	}
	return err
}

// requestSchema asks for the schema at path, unless it has done so before. what names the schema in errors.
func (c *Client) requestSchema(what, context, path, query string) (*Schema, error) {
	key := joinSubject(context, path)
	if a, asked := c.answers[key]; asked {
		return a.schema, a.err
	}
	var s Schema
	var a answer
	switch status, err := c.getJSON(path, query, &s); {
	case err != nil:
		return nil, err
	case status == http.StatusOK && len(s.Text) > MaxSchemaBytes:
		a.err = fmt.Errorf("%s exceeds the limit of %d MiB", what, MaxSchemaBytes>>20)
	case status == http.StatusOK:
		own, _ := splitSubject(s.Subject)
		a.schema = s.withDefaults(cmp.Or(context, own))
	case status != http.StatusNotFound && status != http.StatusUnprocessableEntity:
		return nil, c.failWithStatus(status)
	case c.unknownSchemas == maxUnknownSchemas:
		return nil, c.fail(fmt.Errorf("it knew none of %d schemas, which is the limit; if keys or values only look framed, give them a format such as hex", maxUnknownSchemas))
	default:
		c.unknownSchemas++
		a.err = fmt.Errorf("%s is not in the registry", what)
	}
	c.answers[key] = a
	return a.schema, a.err
}

// getJSON fills result if the status is 200. Any other status but 401 is left to the caller.
func (c *Client) getJSON(path, query string, result any) (status int, err error) {
	address := strings.TrimRight(c.base.String(), "/") + "/" + path
	if query != "" {
		address += "?" + query
	}
	status, body, err := c.fetch(address, path)
	if status == http.StatusOK && json.Unmarshal(body, result) != nil {
		return 0, c.fail(fmt.Errorf("its answer to /%s is not one that a schema registry gives", path))
	}
	return status, err
}

// fetch is like getJSON, for any address of the registry, and any kind of answer. path is for errors.
func (c *Client) fetch(address, path string) (status int, body []byte, err error) {
	if c.failure != nil {
		return 0, nil, c.failure
	}
	request, err := http.NewRequestWithContext(c.ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, nil, c.fail(err)
	}
	request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	if c.access.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.access.Token)
	} else if c.access.User != "" {
		request.SetBasicAuth(c.access.User, c.access.Password)
	}
	response, err := c.send(request)
	if err != nil {
		return 0, nil, c.fail(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch status = response.StatusCode; {
	case err != nil:
		return 0, nil, c.fail(err)
	case status == http.StatusUnauthorized:
		return 0, nil, c.failWithStatus(status)
	case status != http.StatusOK:
	case len(body) > maxAnswerBytes:
		return 0, nil, c.fail(fmt.Errorf("its answer to /%s exceeds the limit of %d MiB", path, maxAnswerBytes>>20))
	}
	return status, body, nil
}

// send repeats a request that the registry has throttled, or failed to serve.
func (c *Client) send(request *http.Request) (*http.Response, error) {
	const attempts, longestPause = 5, 30 * time.Second
	for made, pause := 1, c.firstPause; ; made, pause = made+1, 2*pause {
		response, err := c.http.Do(request)
		if err != nil {
			return nil, err
		}
		if status := response.StatusCode; status != http.StatusTooManyRequests && (status < 500 || status == http.StatusNotImplemented) {
			return response, nil
		}
		_ = response.Body.Close() // It was not read.
		if made == attempts {
			return nil, fmt.Errorf("it answered %d %s, in %d attempts", response.StatusCode, http.StatusText(response.StatusCode), made)
		}
		select {
		case <-c.ctx.Done():
			return nil, context.Cause(c.ctx)
		case <-time.After(min(max(pause, retryAfter(response)), longestPause)):
		}
	}
}

// retryAfter returns the wait that a response asks for, in seconds or as a date, or 0.
func retryAfter(response *http.Response) time.Duration {
	text := response.Header.Get("Retry-After")
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date)
	}
	wait, _ := time.ParseDuration(text + "s")
	return wait
}

func (c *Client) failWithStatus(status int) error {
	advice := ""
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		advice = "; set " + EnvUser + " and " + EnvPassword + ", or " + EnvToken + ", to credentials that may read schemas"
	}
	return c.fail(fmt.Errorf("it answered %d %s%s", status, http.StatusText(status), advice))
}

// fail stops all further requests, and returns cause as an *UnavailableError.
func (c *Client) fail(cause error) error {
	var timeout interface{ Timeout() bool }
	if errors.As(cause, &timeout) && timeout.Timeout() {
		cause = fmt.Errorf("no answer in %v; %s sets how long to wait", c.access.Timeout, EnvTimeout)
	} else if request, is := errors.AsType[*url.Error](cause); is {
		cause = request.Err
	}
	c.failure = &UnavailableError{fmt.Errorf("the registry at %s://%s: %w", c.base.Scheme, c.base.Host, cause)}
	return c.failure
}

// The environment's settings for a registry.
const (
	EnvUser     = "KSEG_REGISTRY_USER"
	EnvPassword = "KSEG_REGISTRY_PASSWORD"
	EnvToken    = "KSEG_REGISTRY_TOKEN"
	EnvTimeout  = "KSEG_REGISTRY_TIMEOUT"
)

// Access is how to reach a registry. A token is used in preference to a user.
type Access struct {
	User, Password, Token string
	// Timeout bounds each request, with the reading of its answer.
	Timeout time.Duration
}

// AccessFrom reads the settings with a function such as os.Getenv.
func AccessFrom(getenv func(string) string) (Access, error) {
	access := Access{getenv(EnvUser), getenv(EnvPassword), getenv(EnvToken), 10 * time.Second}
	text := getenv(EnvTimeout)
	if text == "" {
		return access, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	var err error
	if access.Timeout, err = time.ParseDuration(text); err != nil || access.Timeout <= 0 {
		return access, fmt.Errorf("%s is %q, which is not a time such as 30s", EnvTimeout, getenv(EnvTimeout))
	}
	return access, nil
}
