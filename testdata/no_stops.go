// Goroutines that count and time their own calls. Each mode prints what it saw as JSON, with times in nanoseconds.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func inParallel(count int, body func()) {
	var group sync.WaitGroup
	for i := 0; i < count; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			body()
		}()
	}
	group.Wait()
}

// It has no prologue, so only a signal can preempt a loop around it.
//
//go:noinline
func tick(value int) int {
	return value*3 + 1
}

//go:noinline
func step(value int) int {
	return tick(value) + 1
}

func switches() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_THREAD, &usage); err != nil {
		panic(err)
	}
	return usage.Nvcsw
}

func calls() {
	runtime.LockOSThread()
	before := switches()
	for i := 0; i < 100000; i++ {
		step(i)
	}
	fmt.Printf("{\"stops\": %d}\n", switches()-before)
}

var napped, dozed, moves int64

//go:noinline
func nap() {
	start, thread := time.Now(), syscall.Gettid()
	time.Sleep(2 * time.Millisecond)
	if syscall.Gettid() != thread {
		atomic.AddInt64(&moves, 1)
	}
	atomic.AddInt64(&napped, int64(time.Since(start)))
}

//go:noinline
func doze() {
	start := time.Now()
	time.Sleep(time.Millisecond)
	atomic.AddInt64(&dozed, int64(time.Since(start)))
	nap()
}

func sleepers() {
	var calls, waited int64
	// The scheduler decides when a goroutine moves, so this goes on until many have.
	for calls < 320 || moves < 32 {
		inParallel(32, func() {
			for i := 0; i < 5; i++ {
				start := time.Now()
				doze()
				atomic.AddInt64(&waited, int64(time.Since(start)))
				atomic.AddInt64(&calls, 1)
			}
		})
	}
	fmt.Printf("{\"calls\": %d, \"nap\": %d, \"doze_self\": %d, \"waited\": %d}\n", calls, napped, dozed, waited)
}

// At the bottom, the collector walks and may move a stack full of open calls.
//
//go:noinline
func descend(depth int, above *int) int {
	var ballast [64]int
	ballast[depth%64] = *above + 1
	if depth == 0 {
		runtime.GC()
		return ballast[0]
	}
	return descend(depth-1, &ballast[depth%64]) + ballast[(depth+1)%64]
}

// 8 goroutines descend 3 times through 201 calls. No collection can begin until the spinning one is preempted.
func collections() {
	var isOver int32
	ticks := make(chan int)
	go func() {
		count := 0
		for ; count == 0 || atomic.LoadInt32(&isOver) == 0; count++ {
			tick(count)
		}
		ticks <- count
	}()
	inParallel(8, func() {
		for i := 0; i < 3; i++ {
			start := 0
			if descend(200, &start) != 201 {
				panic("a wrong depth")
			}
			runtime.GC() // Shrinks the stack, so that it grows again.
		}
	})
	atomic.StoreInt32(&isOver, 1)
	fmt.Printf("{\"ticks\": %d}\n", <-ticks)
}

//go:noinline
func guarded(value int) (recovered int) {
	defer func() {
		if recover() != nil {
			recovered = 1
		}
	}()
	if value%10 == 0 {
		panic(value)
	}
	return 0
}

func defers() {
	recovered := 0
	for i := 0; i < 1000; i++ {
		recovered += guarded(i)
	}
	fmt.Printf("{\"recovered\": %d}\n", recovered)
}

func main() {
	runtime.GOMAXPROCS(4)
	map[string]func(){"calls": calls, "defers": defers, "sleepers": sleepers, "collections": collections}[os.Args[1]]()
}
