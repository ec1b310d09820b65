// usage: real_work ROUNDS [PROFILE]. It formats and compresses Go's own source.
package main

import (
	"compress/flate"
	"go/format"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
)

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	source, err := os.ReadFile(runtime.GOROOT() + "/src/runtime/proc.go")
	if err != nil {
		panic(err)
	}
	if len(os.Args) > 2 {
		profile, _ := os.Create(os.Args[2])
		pprof.StartCPUProfile(profile)
		defer pprof.StopCPUProfile()
	}
	for i := 0; i < rounds; i++ {
		text, _ := format.Source(source)
		packer, _ := flate.NewWriter(io.Discard, 9)
		packer.Write(text)
		packer.Close()
	}
}
