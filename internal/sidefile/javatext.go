package sidefile

import (
	"strconv"
	"strings"
	"unicode"
)

// The broker reads its text files with a few of Java's methods, which the functions here follow.

// javaLines is BufferedReader.readLine until the end.
func javaLines(text string) []string {
	if strings.Contains(text, "\r") {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func isJavaSpace(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }

// javaWords is split(`\s+`), which makes an empty word of space at the start, but not at the end.
func javaWords(line string) []string {
	words := strings.FieldsFunc(line, isJavaSpace)
	if len(words) > 0 && isJavaSpace(rune(line[0])) {
		return append([]string{""}, words...)
	}
	return words
}

// afterColon is the second part of split(`:\s+`), or empty unless there are just two.
func afterColon(line string) string {
	var parts []string
	for i := 0; i+1 < len(line); i++ {
		if line[i] == ':' && isJavaSpace(rune(line[i+1])) {
			parts, line, i = append(parts, line[:i]), strings.TrimLeftFunc(line[i+1:], isJavaSpace), -1
		}
	}
	for parts = append(parts, line); len(parts) > 0 && parts[len(parts)-1] == ""; {
		parts = parts[:len(parts)-1]
	}
	if len(parts) != 2 {
		return ""
	}
	return parts[1]
}

// javaInt is Integer.parseInt or Long.parseLong, which take the digits of any script.
func javaInt(text string, bits int) (int64, bool) {
	number, err := strconv.ParseInt(strings.Map(toASCIIDigit, text), 10, bits)
	return number, err == nil
}

func toASCIIDigit(r rune) rune {
	if r > unicode.MaxASCII {
		for _, digits := range unicode.Nd.R16 {
			if rune(digits.Lo) <= r && r <= rune(digits.Hi) {
				return '0' + (r-rune(digits.Lo))%10
			}
		}
	}
	return r
}
