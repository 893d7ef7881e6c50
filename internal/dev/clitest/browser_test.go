package clitest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"kseg/internal/inventory"
)

// chromium runs the browser once, and gives its standard output.
func chromium(t *testing.T, args ...string) []byte {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is not on the PATH")
	}
	check(t, err)
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(),
	}
	// It does not start as root with its sandbox.
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, path, append(flags, args...)...)
	command.Stderr, command.WaitDelay = &stderr, time.Minute
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &stderr)
	}
	return stdout
}

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	const name = `<img src=/fetched><script>document.title="run"</script>`
	files := rewritten(t, func(_ *inventory.Node, _ *inventory.Metadata, clients *inventory.Clients) {
		for i := range clients.Commits {
			clients.Commits[i].Group = name
		}
	})
	page := kseg(append([]string{"report", "-o", "html"}, files...)...).stdout
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			http.ServeFile(w, r, filepath.Join("testdata", "measure.html"))
		case "/report":
			_, _ = io.WriteString(w, page) // The measures would show a failure.
		case "/favicon.ico":
		default:
			t.Errorf("the page fetched %s", r.URL)
		}
	}))
	defer server.Close()

	dom := chromium(t, "--dump-dom", server.URL)
	result := regexp.MustCompile(`(?s)<pre id="result">(.+)</pre>`).FindSubmatch(dom)
	if result == nil {
		t.Fatalf("nothing was measured:\n%s", dom)
	}
	var frames map[string]struct {
		Dark, Overflows bool
		Contrast        float64
		Bars            map[string][]int
		Scripts         int
		Text            string
	}
	check(t, json.Unmarshal([]byte(html.UnescapeString(string(result[1]))), &frames))
	for _, id := range []string{"light", "dark", "narrow"} {
		f := frames[id]
		if f.Dark != (id == "dark") || f.Overflows || f.Contrast < 4.5 || f.Scripts > 0 {
			t.Errorf("%s: dark %v, too wide %v, lowest contrast %.1f, %d scripts", id, f.Dark, f.Overflows, f.Contrast, f.Scripts)
		}
		contains(t, f.Text, "MAY LOSE RECORDS", name)
		// The power cut left these replicas with 120, 112 and 100 records.
		same(t, id+": percent of each bar that is filled", fmt.Sprint(f.Bars["orders-0"]), "[100 93 83]")
	}

	pdf := filepath.Join(t.TempDir(), "report.pdf")
	chromium(t, "--print-to-pdf="+pdf, server.URL+"/report")
	if sheets := len(regexp.MustCompile(`/Type /Page\b`).FindAll(read(t, pdf), -1)); sheets < 1 || sheets > 5 {
		t.Errorf("the report takes %d sheets of paper", sheets)
	}
}
