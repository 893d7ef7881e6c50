//go:build unix

package main

import (
	"fmt"
	"log"
	"os/exec"
	"strings"

	"kseg/format"
)

func init() {
	sections["search"] = (*bench).search
	makers["search"] = workload{format.None, 70, 1, 1, 256 * mib}.write
}

func (b *bench) search() error {
	dir, err := b.workload("search")
	if err != nil {
		return err
	}
	if installed("rg") {
		if err := b.grep(firstLog(dir)); err != nil {
			return err
		}
	}
	if installed("jq") {
		return b.where(firstLog(dir))
	}
	return nil
}

func installed(peer string) bool {
	_, err := exec.LookPath(peer)
	if err != nil {
		log.Printf("%s is not installed, so its table is left out", peer)
	}
	return err == nil
}

// Each pattern matches a few records, since ripgrep fails where there are none.
func (b *bench) grep(log string) error {
	fmt.Print("| `--grep` | pattern | kseg, ms | ripgrep, ms | × ripgrep | peak MiB |\n| --- | --- | --: | --: | --: | --: |\n")
	for _, search := range [][2]string{
		{"a literal", `"SKU-4242"`}, {"an alternation", `SKU-4242"|deadbeef|cafe0`}, {"any letter case", `(?i)"sku-4242"`},
		{"a class before a literal", `[0-9a-f]{12}beef`}, {"no literal", `[a-f]{12}`},
	} {
		results, err := measure(2*b.runs+1, []string{b.path("kseg"), "dump", log, "--grep", search[1]}, []string{"rg", "--no-config", "-a", "-c", search[1], log})
		if err != nil {
			return err
		}
		fmt.Printf("| %s | `%s` | %.0f | %.0f | %.2f | %.0f |\n", search[0], strings.ReplaceAll(search[1], "|", `\|`),
			results[0].time.Seconds()*1000, results[1].time.Seconds()*1000, results[0].over(results[1]), results[0].peakMiB)
	}
	return nil
}

func (b *bench) where(log string) error {
	fmt.Print("\n| `--where` | kseg, s | × floor | piped to jq, s | of that | peak MiB |\n| --- | --: | --: | --: | --: | --: |\n")
	for _, test := range []string{`.orderId == "00000000deadbeef"`, `.customerId < 100`, `.items[0].quantity * .items[0].priceCents > 899000`} {
		expression := strings.ReplaceAll(" "+test, " .", " .value.")[1:]
		results, err := measure(b.runs, []string{b.path("floor"), log}, []string{b.path("kseg"), "dump", log, "-o", "json", "--where", expression})
		if err != nil {
			return err
		}
		// It takes long enough to be timed once.
		piped, err := runOnce([]string{"sh", "-c", `"$0" dump -r -o json "$1" | jq -c "select(.value | fromjson | $2)"`, b.path("kseg"), log, test}, nil)
		if err != nil {
			return err
		}
		fmt.Printf("| `%s` | %.2f | %.2f | %.1f | %.3f | %.0f |\n",
			expression, results[1].time.Seconds(), results[1].over(results[0]), piped.time.Seconds(), results[1].over(piped), results[1].peakMiB)
	}
	return nil
}
