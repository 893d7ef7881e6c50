// Kseg reads Apache Kafka's files offline: it predicts a broker's start, plans its repair, and answers what a dead
// cluster knew. See README.md.
package main

import (
	"os"

	"kseg/cmd"
)

func main() { os.Exit(cmd.Main(os.Args)) }
