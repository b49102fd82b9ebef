// Writes each kind of profile twice, as NAME.txt (debug=1) and NAME.pb.gz, from the same state.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte

//go:noinline
func stock() {
	for i := 0; i < 2000; i++ {
		kept = append(kept, make([]byte, 2048))
	}
}

//go:noinline
func park(ready *sync.WaitGroup) {
	ready.Done()
	select {}
}

//go:noinline
func queue(lock *sync.Mutex, done *sync.WaitGroup) {
	lock.Lock()
	time.Sleep(5 * time.Millisecond)
	lock.Unlock()
	done.Done()
}

func main() {
	runtime.MemProfileRate = 16384
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	stock()
	var group sync.WaitGroup
	var lock sync.Mutex
	group.Add(15)
	for i := 0; i < 5; i++ {
		go park(&group)
		go pprof.Do(context.Background(), pprof.Labels("job", `a "b"`), func(context.Context) { park(&group) })
		go queue(&lock, &group)
	}
	group.Wait()
	runtime.SetBlockProfileRate(0)
	runtime.GC()
	runtime.GC()
	for _, name := range []string{"heap", "block", "mutex", "goroutine", "threadcreate"} {
		for debug, extension := range []string{".pb.gz", ".txt"} {
			file, _ := os.Create(name + extension)
			pprof.Lookup(name).WriteTo(file, debug)
			file.Close()
		}
	}
}
