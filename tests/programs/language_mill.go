// Spends its CPU time in one function, and keeps memory in another.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

var sink int
var sacks [512][]byte

//go:noinline
func grind() {
	for i := 0; i < 60_000_000; i++ {
		sink = sink*31%1009 + i
	}
}

//go:noinline
func fillSacks() {
	for i := range sacks {
		sacks[i] = make([]byte, 1<<16)
		for j := 0; j < len(sacks[i]); j += 4096 {
			sacks[i][j] = 1
		}
	}
}

func main() {
	fillSacks()
	grind()
	file, _ := os.Create("heap.pb.gz")
	runtime.GC()
	pprof.WriteHeapProfile(file)
}
