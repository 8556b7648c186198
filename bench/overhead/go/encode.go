// Reads a profile and prints the CPU microseconds that Go's pprof takes to encode and gzip it.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"runtime"
	"syscall"

	"github.com/google/pprof/profile"
)

func cpuMicroseconds() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1000
}

func main() {
	data, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	parsed, err := profile.ParseData(data)
	if err != nil {
		log.Fatal(err)
	}
	runtime.GC()
	start := cpuMicroseconds()
	if err := parsed.Write(new(bytes.Buffer)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("encode_us", cpuMicroseconds()-start)
}
