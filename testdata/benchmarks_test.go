// A suite for go test -bench. With EXTRA=10 in its environment an iteration of BenchmarkSteps/2000, and of nothing
// else, costs a tenth more.
package benchmarks

import (
	"os"
	"strconv"
	"testing"
)

var sink int

//go:noinline
func spin(steps int) {
	for i := 0; i < steps; i++ {
		sink += i
	}
}

func repeat(steps int) func(*testing.B) {
	return func(b *testing.B) {
		for i := 0; i < b.N; i++ {
			spin(steps)
		}
	}
}

func BenchmarkSteps(b *testing.B) {
	extra, _ := strconv.Atoi(os.Getenv("EXTRA"))
	b.Run("1000", repeat(1000))
	b.Run("2000", repeat(2000+20*extra))
}

// Its set-up costs as much as 1,000 iterations, which are those of BenchmarkSteps/1000.
func BenchmarkPrepared(b *testing.B) {
	spin(1000000)
	b.ResetTimer()
	repeat(1000)(b)
}
