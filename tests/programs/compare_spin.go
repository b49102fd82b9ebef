// compare_spin -cpuprofile=FILE MILLISECONDS: spins for so much CPU time.
package main

import (
	"flag"
	"os"
	"runtime/pprof"
	"strconv"
	"syscall"
)

var counter int

func usedMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
}

//go:noinline
func spin(milliseconds int64) {
	for usedMilliseconds() < milliseconds {
		for i := 0; i < 1000000; i++ {
			counter += i
		}
	}
}

func main() {
	path := flag.String("cpuprofile", "", "where to write the profile")
	flag.Parse()
	milliseconds, _ := strconv.ParseInt(flag.Arg(0), 10, 64)
	file, err := os.Create(*path)
	if err != nil {
		panic(err)
	}
	pprof.StartCPUProfile(file)
	spin(milliseconds)
	pprof.StopCPUProfile()
}
