package store

import (
	"path/filepath"
	"testing"
)

func TestRedact(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"ann:pw@host:8081": "…@host:8081", "ann:p/w@x@host/base": "…@host/base", "token@host": "…@host", "//ann:pw@host": "…@host",
		"http:/ann:pw@host": "…@host", "https//ann:pw@host": "…@host", "htps://ann:pw@host": "…@host", "<https://ann:pw@host": "…@host",
		"ann:pw://x@host": "…@host", "ann:p?w@host": "…", "ann:pw%40host:8081": "ann:…", "https://ann:pw/host": "https://ann:…",
		"host/x?token=pw": "host/x?…", "https://host/x?token=p@w": "https://…", "s3://KEY:SEC/RET@logs/p": "s3://…@logs/p",
		"s3://KEY:SECRET/logs": "s3://KEY:…", "s3://logs/a?X-Amz-Signature=pw": "s3://logs/a?…", "s3:/KEY:SECRET@logs": "…@logs",
	} {
		if got := Redact(typed); got != want {
			t.Errorf("%s became %s, not %s", typed, got, want)
		}
	}
	for _, path := range []string{"", "gone/0.log", "host:8081", "s3://logs/12:00Z/a@b", "./a:b@c", "-/a:b@c", filepath.Join(t.TempDir(), "a:b@c")} {
		if got := Redact(path); got != path {
			t.Errorf("%s became %s", path, got)
		}
	}
}
