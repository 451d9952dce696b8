// Go code that uses C, as a program or as a library. Each Sum(n) makes n+1 calls of descend, on a stack that must grow.
package main

// static long identity(long n) { return n; }
import "C"
import "fmt"

//go:noinline
func descend(n int) int {
	var ballast [256]int
	ballast[n%len(ballast)] = n
	if n == 0 {
		return 0
	}
	return descend(n-1) + ballast[n%len(ballast)]
}

//export Sum
func Sum(n C.long) C.long {
	result := make(chan int)
	go func() { result <- descend(int(C.identity(n))) }()
	return C.long(<-result)
}

func main() {
	total := 0
	for i := 0; i < 10; i++ {
		total += int(Sum(49))
	}
	fmt.Println(total)
}
