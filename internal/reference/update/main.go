// Update rewrites docs/reference and adds to the record of promises. Run it in the checkout's top folder.
package main

import (
	"context"
	"log"
	"os"

	"github.com/talaria/talaria/internal/reference"
)

func main() {
	log.SetFlags(0)
	if _, err := os.Stat("go.mod"); err != nil {
		log.Fatal("run this in the checkout's top folder")
	}
	if err := reference.Update(context.Background(), "."); err != nil {
		log.Fatal(err)
	}
}
