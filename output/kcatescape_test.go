package output

import "testing"

func TestEscapesAreReadAsKcatReadsThem(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{`\012`: "\n", `\x9`: "\t", `\x9|`: "\t|", `\x41B`: "AB", `\10`: "\n", `\0`: "\x00", `\0x1f`: "\x1f", `\256`: "", `\xg`: "", `\q`: ""} {
		template, err := ParseTemplate(text)
		if (err != nil) != (want == "") || err == nil && string(template[0].literal) != want {
			t.Errorf("%s gave %v, %v", text, template, err)
		}
	}
}
