// Usage: go_calls MILLISECONDS. Prints the number of calls of main.step, and the mean nanoseconds of one.
package main

import (
	"fmt"
	"os"
	"time"
)

const batch = 500

//go:noinline
func triple(value int) int {
	return value * 3
}

// It makes a call, so it has the usual prologue that checks the stack.
//
//go:noinline
func step(value int) int {
	return triple(value) + 1
}

func runBatch() {
	for i := 0; i < batch; i++ {
		step(i)
	}
}

func main() {
	length, err := time.ParseDuration(os.Args[1] + "ms")
	if err != nil {
		panic(err)
	}
	runBatch()
	start, elapsed, calls := time.Now(), time.Duration(0), 0
	for elapsed < length {
		runBatch()
		calls += batch
		elapsed = time.Since(start)
	}
	fmt.Printf("%d %f\n", calls+batch, float64(elapsed)/float64(calls))
}
