// A service that parses, searches and prints Go source, for real stacks of a real program.
//
//	fleet spin DURATION      serves requests for that much CPU time, for perf to record
//	fleet profiles DIR N     writes N heap profiles, as N scrapes of the service would give
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"go/format"
	"go/parser"
	"go/token"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func serve(path string) {
	files := token.NewFileSet()
	tree, err := parser.ParseFile(files, path, nil, parser.ParseComments)
	check(err)
	var text bytes.Buffer
	check(format.Node(&text, files, tree))
	names := regexp.MustCompile(`func (\w+)\(`).FindAllString(text.String(), -1)
	out := gzip.NewWriter(io.Discard)
	check(json.NewEncoder(out).Encode(map[string]any{"names": names, "text": text.String()}))
	check(out.Close())
}

func main() {
	runtime.MemProfileRate = 256 << 10
	sources, err := filepath.Glob(filepath.Join(runtime.GOROOT(), "src", "strings", "*.go"))
	if err != nil || len(sources) == 0 || len(os.Args) < 3 {
		log.Fatal("needs Go's own sources, and the arguments 'spin DURATION' or 'profiles DIR N'")
	}
	spin := func(more func(request int) bool) {
		for request := 0; more(request); request++ {
			serve(sources[request%len(sources)])
		}
	}
	if os.Args[1] == "spin" {
		duration, err := time.ParseDuration(os.Args[2])
		check(err)
		var usage syscall.Rusage
		spin(func(int) bool {
			check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			return time.Duration(usage.Utime.Nano()) < duration
		})
		return
	}
	count, err := strconv.Atoi(os.Args[3])
	check(err)
	spin(func(request int) bool { return request < 300 })
	for i := 0; i < count; i++ {
		serve(sources[i%len(sources)])
		file, err := os.Create(filepath.Join(os.Args[2], fmt.Sprintf("scrape-%04d.pb.gz", i)))
		check(err)
		check(pprof.Lookup("allocs").WriteTo(file, 0))
		check(file.Close())
	}
}
