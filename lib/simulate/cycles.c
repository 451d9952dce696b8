#include "simulate/cycles.h"

static const uint16_t slow_cycles[SLOWNESS_COUNT] = {
	[SLOW_DIVISION] = 20, [SLOW_ATOMIC] = 30,      [SLOW_MICROCODE] = 100,
	[SLOW_SYSCALL] = 300, [SLOW_BULK_STRING] = 30, [SLOW_STRING] = 30,
};

void cycles_add_fixed(const struct insn *insn, uint64_t runs, uint64_t costs[SIM_EVENT_COUNT])
{
	struct access accesses[MAX_ACCESSES];
	enum slowness slowness = arch_slowness(insn);
	bool repeats = slowness == SLOW_BULK_STRING || slowness == SLOW_STRING;
	size_t count = repeats ? 0 : arch_accesses(insn, accesses);
	for (size_t i = 0; i < count; i++)
		costs[accesses[i].is_store ? SIM_STORES : SIM_LOADS] += accesses[i].lanes ? 0 : runs;
	costs[SIM_CYCLES] += runs * (CYCLES_PER_INSTRUCTION + (uint64_t)slow_cycles[slowness]);
}

uint64_t cycles_of_steps(enum slowness slowness, uint64_t steps, uint32_t size)
{
	return slowness == SLOW_BULK_STRING ? steps * size / BULK_BYTES_PER_CYCLE : steps * CYCLES_PER_STRING_STEP;
}
