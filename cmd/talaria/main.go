// Talaria is a persistent AI agent. Run "talaria --help" to begin.
package main

import (
	"os"

	"github.com/talaria/talaria/internal/front/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
