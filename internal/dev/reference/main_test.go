package main

import (
	"os"
	"testing"
)

func TestTheCommittedReferenceIsCurrent(t *testing.T) {
	committed, err := os.ReadFile("../../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(committed) != page() {
		t.Error("docs/reference.md is out of date; run: go run ./internal/dev/reference > docs/reference.md")
	}
}
