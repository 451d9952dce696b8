// An HTTP server on a Unix socket. Its handler grows its stack, panics, and spins until it is preempted by a signal.
package main

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
)

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		panic("bottom")
	}
	var frame [64]int
	frame[depth%64] = depth
	return descend(depth-1) + frame[depth*7%64]
}

//go:noinline
func survive() (reason any) {
	defer func() { reason = recover() }()
	return descend(20)
}

//go:noinline
func spin(state uint64) uint64 {
	for i := 0; i < 1000000; i++ {
		state = state*6364136223846793005 + 1
	}
	return state
}

func handle(writer http.ResponseWriter, request *http.Request) {
	seed, _ := strconv.ParseUint(request.URL.Query().Get("n"), 10, 64)
	// A collection preempts the other handlers.
	if seed%10 == 0 {
		runtime.GC()
	}
	json.NewEncoder(writer).Encode([]any{spin(seed), survive()})
}

func main() {
	listener, err := net.Listen("unix", "socket")
	if err != nil {
		panic(err)
	}
	http.HandleFunc("/work", handle)
	http.HandleFunc("/quit", func(http.ResponseWriter, *http.Request) {
		os.Remove("socket")
		os.Exit(0)
	})
	panic(http.Serve(listener, nil))
}
