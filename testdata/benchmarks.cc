// A Google Benchmark suite. Each step of spin() is the same few instructions, so with -DEXTRA=10 an iteration of
// BM_steps/2000, and of nothing else, costs a tenth more.
#include <benchmark/benchmark.h>

#ifndef EXTRA
#define EXTRA 0
#endif

__attribute__((noinline)) static void spin(int64_t steps)
{
	for (int64_t i = 0; i < steps; i++)
		benchmark::DoNotOptimize(i);
}

static void BM_steps(benchmark::State &state)
{
	int64_t steps = state.range(0) + (state.range(0) == 2000 ? 20 * EXTRA : 0);
	for (auto _ : state)
		spin(steps);
}
BENCHMARK(BM_steps)->Arg(1000)->Arg(2000);

// Its set-up costs as much as 1,000 iterations, which are those of BM_steps/1000.
static void prepared(benchmark::State &state)
{
	spin(1000000);
	for (auto _ : state)
		spin(state.range(0) * state.range(1));
}
BENCHMARK(prepared)->Args({ 10, 100 });

class Table : public benchmark::Fixture
{
};
BENCHMARK_F(Table, Scan)(benchmark::State &state)
{
	for (auto _ : state)
		spin(3000);
}

BENCHMARK_MAIN();
