// Has a method, a closure and calls that are inlined two deep.
package main

import (
	"fmt"
	"os"
)

type Oven struct{ heat int }

func double(n int) int { return n*n ^ n>>3 }

func knead(n int) int { return double(n) + double(n+7) }

//go:noinline
func (oven *Oven) Bake(loaves int) int {
	for i := 0; i < loaves; i++ {
		oven.heat += knead(i + oven.heat)
	}
	return oven.heat
}

func main() {
	oven := &Oven{}
	defer func() { fmt.Println(oven.Bake(len(os.Args))) }()
}
