package sandbox

import (
	"os"
	"testing"
)

func BenchmarkFindingThePlansBox(b *testing.B) {
	user, workspace := b.TempDir(), b.TempDir()
	planner := &Planner{Home: user + "/.talaria", Root: user + "/.talaria", UserHome: user, Getenv: os.Getenv}
	var boxes Boxes
	defer boxes.Close()
	for b.Loop() {
		plan := planner.Plan("s", workspace, nil)
		plan.Absent()
		found, err := boxes.take(plan)
		if err != nil {
			b.Fatal(err)
		}
		boxes.ready = append(boxes.ready, found)
	}
}
