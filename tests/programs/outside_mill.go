// A Go program with a leaf that keeps no frame, and one that fills memory.
package main

import (
	"fmt"
	"syscall"
)

//go:noinline
func grind(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i ^ sum
	}
	return
}

//go:noinline
func mill() (sum int) {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 5e8; _ = syscall.Getrusage(0, &usage) {
		sum += grind(3000000)
	}
	return
}

//go:noinline
func fill() []byte {
	sack := make([]byte, 64<<20)
	for i := 0; i < len(sack); i += 4096 {
		sack[i] = 1
	}
	return sack
}

func main() {
	if mill()+len(fill()) != 0 {
		fmt.Println("done")
	}
}
