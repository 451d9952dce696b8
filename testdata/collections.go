// Collects garbage while one goroutine allocates, and another runs a loop that only a signal can preempt.
package main

import (
	"fmt"
	"runtime"
)

var kept []byte
var turns uint64

func main() {
	runtime.GOMAXPROCS(3)
	go func() {
		for {
			turns++
		}
	}()
	go func() {
		for size := 0; ; size++ {
			kept = make([]byte, 8+size%64)
		}
	}()
	for i := 0; i < 10; i++ {
		runtime.GC()
	}
	fmt.Println("collected")
}
