package sidefile

import (
	"maps"
	"strings"
	"testing"

	xunicode "golang.org/x/text/encoding/unicode"
)

// The expected values are those of java.util.Properties.load.
func TestPropertiesAreReadAsJavaReadsThem(t *testing.T) {
	t.Parallel()
	type values = map[string]string
	for text, want := range map[string]values{
		"a=1\nb = 2\r\nc:3\rd 4\n\te\t:\f5":   {"a": "1", "b": "2", "c": "3", "d": "4", "e": "5"},
		"#a=1\n  !b=2\\\nc=3 # no comment ":   {"c": "3 # no comment "},
		"a=1,\\\r\n   2,\\\n #3\nb=\\\\\nc":   {"a": "1,2,#3", "b": `\`, "c": ""},
		"a=1\\\n\nb=2\\":                      {"a": "1", "b": "2"},
		"a==1\nb :=2\n=3\na\\=b\\ c=\\ \\q":   {"a": "=1", "b": "=2", "": "3", "a=b c": " q"},
		`a=\u00e9\t\ud83d\ude00` + "\nb=\xe9": {"a": "é\t😀", "b": "é"},
		"a=1\na=2\nlog.\\\n  dirs=C:\\\\k":    {"a": "2", "log.dirs": `C:\k`},
		"":                                    {},
	} {
		got, err := ParseProperties([]byte(text))
		if err != nil || !maps.Equal(got.Values, want) || !maps.Equal(got.AsJava, want) {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
	}
	if _, err := ParseProperties([]byte("a=1\nlog.dirs=C:\\users")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("a bad escape gave %v", err)
	}
}

func TestAnEditorsEncodingIsUndoneButKnown(t *testing.T) {
	t.Parallel()
	const text = "a=1\r\nb=2\r\n"
	saved := []string{byteOrderMark + text}
	for _, order := range []xunicode.Endianness{xunicode.LittleEndian, xunicode.BigEndian} {
		encoded, _ := xunicode.UTF16(order, xunicode.UseBOM).NewEncoder().String(text)
		saved = append(saved, encoded)
	}
	for _, data := range saved {
		got, err := ParseProperties([]byte(data))
		if err != nil || !maps.Equal(got.Values, map[string]string{"a": "1", "b": "2"}) || got.AsJava["a"] != "" {
			t.Errorf("%q: got %q and %v", data, got, err)
		}
	}
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte("version=1\nnode.id=1\ncluster.id=\\u0041\\\n b\ndirectory.id=dsrMl3PQ91oOzW43_iSDfQ"))
	f.Add([]byte("\xff\xfea\x00=\x00\\\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if meta, err := ParseMeta(data); err == nil && meta.Version != 0 && meta.Version != 1 {
			t.Errorf("version %d is accepted", meta.Version)
		}
	})
}

func TestMetaPropertiesThatABrokerRefuses(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"version=1\nnode.id=7\ncluster.id=c":                 "",
		"version=0\nbroker.id=7":                             "",
		"version=1\nnode.id=7 \ncluster.id=c":                "node.id",
		"version=1\nnode.id=7":                               "cluster.id",
		"version=2\nnode.id=7\ncluster.id=c":                 "version",
		"version=1\nnode.id=7\ncluster.id=c\ndirectory.id=x": "directory.id",
	} {
		meta, err := ParseMeta([]byte(text))
		if meta.NodeID != 7 || (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %+v and %v", text, meta, err)
		}
	}
}
