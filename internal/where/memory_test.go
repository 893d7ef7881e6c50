package where

import (
	"errors"
	"testing"
)

func TestAnExpressionMayBuildOnlySoMuch(t *testing.T) {
	t.Parallel()
	const ten = `("x" * 10000000) as $s | `
	for source, tooMuch := range map[string]bool{
		`"x" * 2e9`: true, `def f: 1 + f; f`: true, `.key *= 2e9`: true, `try ("x" * 2e9) catch true`: true, `null | .[500000000] = 1`: true, `[] | setpath([500000000]; 1)`: true,
		`reduce range(40) as $i ("x"; . + .)`: true, `reduce range(40) as $i ("x"; "\(.)\(.)")`: true, `reduce range(40) as $i (1; [., .]) | tojson`: true,
		`reduce range(40) as $i ({}; .a = . | .b = .) | tojson`: true, ten + `[range(1000) | "a"] | join($s)`: true, ten + `[range(1000)] | map($s + "y")`: true,

		`[range(100000)] | length == 100000`: false, `("ab" * 2 + "c" | split("b") | join("-")) == "a-a-c"`: false, `({a: 2} | .a *= 3 | .b[1] = .a) == {a: 6, b: [null, 6]}`: false,
		`{a: [1]}.a[0] == 1 and ("a" | @base64 "\(.)!") == "YQ==!"`: false, `def f(g): g * 2; f(3) == 6 and 2 * 3 + 4 / 2 == 8`: false,
		`({a: [1, 2]} | del(.a[0 + 1]) | [path(.a[0 * 5])]) == [["a", 0]]`: false, `([{}] | map(.a += 1) | .[0].a) == 1`: false,
	} {
		expression, err := Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		filter := expression.NewFilter()
		for range 2 {
			if holds, err := filter.Matches(record{key: "k"}); holds == tooMuch || errors.Is(err, ErrTooMuchMemory) != tooMuch {
				t.Errorf("%s: %v, %v", source, holds, err)
			}
		}
	}
}
