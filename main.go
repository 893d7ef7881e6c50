// Kseg reads Apache Kafka's files offline: it dumps segments, verifies logs and
// indexes, finds offsets and salvages what is left. See README.md.
package main

import (
	"os"

	"kseg/cmd"
)

func main() { os.Exit(cmd.Main(os.Args)) }
