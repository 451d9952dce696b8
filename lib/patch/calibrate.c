#include "patch/calibrate.h"

#include "counter/kernel.h"
#include "patch/image.h"
#include "patch/settings.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { CALLS = 48, BATCHES = 7, COUNTED_CALLS = 16, WARM_UP_CALLS = 8 };
// perforate's own signal handlers may run on the runtime's stack.
enum { CODE_SIZE = 128 << 10, STACK_SIZE = 128 << 10, HEAP_SIZE = 512 << 10 };

// What the program would have. It lies within one zone.
struct trial_memory {
	uint8_t code[CODE_SIZE];
	uint8_t core_pages[MAX_CORE_COUNTERS][LARGEST_PAGE];
	uint8_t directory[DIRECTORY_SIZE];
	uint8_t stack[STACK_SIZE];
	struct runtime_block block;
	struct runtime_space space;
	uint64_t run_counts[sizeof(struct run_counts) / sizeof(uint64_t) + 1];
	_Alignas(BLOCK_ALIGNMENT) uint8_t heap[HEAP_SIZE];
};

struct trial {
	struct trial_memory *memory;
	uint64_t blocks;
	const uint8_t *quiet, *slow; // Functions with a stub at each end.
	int *fds;		     // array: the CPU's counters
};

static const uint8_t *write_function(const struct trial *trial, uint8_t *code, enum runtime_entry first,
				     enum runtime_entry second)
{
	enum { SITES_AT = 4 * STUB_MAX_SIZE, SITE_SIZE = 128 };
	size_t size = 0;
	for (size_t i = 0; i < 2; i++) {
		struct runtime_site *site = (struct runtime_site *)(code + SITES_AT + i * SITE_SIZE);
		uint64_t entry =
			(uintptr_t)trial->memory->code + (uint64_t)runtime_offsets().entries[i ? second : first];
		struct stub_layout layout = arch_write_stub(
			(struct stub_request){ (uintptr_t)code + size, (uintptr_t)site, trial->blocks, true, entry },
			code + size);
		*site = (struct runtime_site){ .entry = entry,
					       .address = (uintptr_t)code + size,
					       .frame = frame_rule_at_entry(),
					       .action_count = 1,
					       .work_slot = (uint16_t)i,
					       .spill = layout.spill,
					       .is_site = true,
					       .is_slow = first != ENTRY_ENTER };
		site->actions[0].kind = i ? ACTION_RETURN : ACTION_ENTER;
		size += layout.size;
	}
	arch_write_return(code + size);
	return code;
}

static void set_up_data(const struct patch_run *run, const struct tracee *tracee, struct trial_memory *memory)
{
	struct runtime_block *block = &memory->block;
	struct runtime_space *space = &memory->space;
	settings_describe(run, account_settings(tracee->options.account), space, (uintptr_t)space);
	space->family.settings.skip = space->family.settings.announces = false;
	space->family.settings.run = (struct run_counts *)memory->run_counts;
	space->family.settings.run->begun[0] = UINT32_MAX; // A thread seldom shares its numbers once they are large.
	space->family.settings.numbered_regions = 1;
	space->segment = (struct segment_header *)memory->heap;
	*space->segment = (struct segment_header){ BLOCK_ALIGNMENT, HEAP_SIZE };
	block->frame.self = (uintptr_t)block;
	block->switch_head = block->fault_head = &block->no_head;
	block->clock = run->meter.clock;
	block->space = space;
	block->serial = block->has_counters = true;
	block->own_stack.span = (struct span){ 1, INT64_MAX };
}

static bool set_up(struct trial *trial, const struct patch_run *run, const struct tracee *tracee)
{
	enum { FUNCTION_SIZE = 1024 };
	struct trial_memory *memory =
		mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return false;
	enum runtime_entry slow = run->core ? ENTRY_COUNTING : ENTRY_OTHER;
	uint8_t *functions = memory->code + (runtime_size() / FUNCTION_SIZE + 1) * FUNCTION_SIZE;
	trial->memory = memory;
	trial->blocks = arch.has_block_register ? (uintptr_t)&memory->block : (uintptr_t)memory->directory;
	memcpy(memory->code, runtime_image, runtime_size());
	trial->quiet = write_function(trial, functions, ENTRY_ENTER, ENTRY_RETURN);
	trial->slow = write_function(trial, functions + FUNCTION_SIZE, slow, slow);
	__builtin___clear_cache((char *)memory->code, (char *)functions + 2 * FUNCTION_SIZE);
	set_up_data(run, tracee, memory);
	return mprotect(memory->code, CODE_SIZE, PROT_READ | PROT_EXEC) == 0;
}

static void call(const struct trial *trial, const uint8_t *function, size_t count)
{
	arch_run_empty_calls(function, trial->blocks, &trial->memory->block.frame, count);
}

// Of one crossing, in fine time.
struct crossing_times {
	uint64_t whole, unsubtracted;
};

// The median batch. The clock may be coarser than a crossing is, so a batch gives its mean.
static struct crossing_times time_crossings(const struct trial *trial, const uint8_t *function,
					    uint32_t until_work_is_timed, size_t calls)
{
	struct runtime_block *block = &trial->memory->block;
	struct crossing_times batches[BATCHES];
	for (size_t i = 0; i < BATCHES; i++) {
		block->until_work_is_timed = until_work_is_timed;
		call(trial, function, 1);
		uint64_t fine = block->meter.fine, time = block->account.time;
		call(trial, function, calls);
		batches[i] = (struct crossing_times){ (block->meter.fine - fine) / (2 * calls),
						      ((block->account.time - time) << FINE_BITS) / (2 * calls) };
	}
	qsort(batches, BATCHES, sizeof *batches, compare_leading_u64);
	return batches[BATCHES / 2];
}

static void time_quiet_crossings(const struct trial *trial, struct patch_run *run)
{
	struct live_settings *meter = &run->meter;
	trial->memory->space.work_period = 0;
	struct crossing_times usual = time_crossings(trial, trial->quiet, UINT32_MAX, CALLS),
			      timed = time_crossings(trial, trial->quiet, 1, CALLS);
	meter->cost_after_rereading = (int32_t)timed.unsubtracted;
	meter->usual_cost = (int32_t)usual.whole;
	meter->usual_work = (int32_t)(timed.whole - timed.unsubtracted);
	run->crossing_cost = (double)usual.whole / (1 << FINE_BITS);
}

static bool open_core(struct trial *trial, struct patch_run *run, const struct event_list *list)
{
	FOR_EACH(member, run->core->members) {
		struct perf_event_attr attr = event_attr_on(list, &list->events[*member], list->cores.each);
		void *page = trial->memory->core_pages[arrlen(trial->fds)];
		attr.disabled = !trial->fds;
		arch_ask_to_read(&attr);
		int fd = kernel_open_event(&attr, 0, trial->fds ? trial->fds[0] : -1);
		if (fd < 0)
			return false;
		trial->memory->block.core_pages[arrlen(trial->fds)] = page;
		arrput(trial->fds, fd);
		if (!kernel_map_event(fd, page))
			return false;
	}
	bool readable = trial->fds && kernel_enable_group(trial->fds[0]);
	for (size_t i = 0; readable && i < run->meter.core_count; i++)
		readable = (run->meter.core_mask = arch_readable_bits(trial->memory->block.core_pages[i])) != 0;
	trial->memory->space.meter.core_mask = run->meter.core_mask;
	return readable;
}

// What lies between the two stubs of a call, in fine counts. Instructions and branches must be the same nearly always.
static bool count_crossings(const struct trial *trial, const struct live_settings *meter, uint32_t attempts,
			    int64_t *costs)
{
	uint64_t counts[MAX_CORE_COUNTERS][COUNTED_CALLS];
	trial->memory->space.least_attempts = attempts;
	call(trial, trial->slow, 2);
	struct event_sums *sums = trial->memory->block.account.sums[0]->events;
	for (size_t i = 0; sums && i < COUNTED_CALLS; i++) {
		memset(event_totals(sums), 0, meter->channel_count * sizeof(uint64_t));
		call(trial, trial->slow, 1);
		for (size_t member = 0; member < meter->core_count; member++)
			counts[member][i] = event_totals(sums)[meter->core_channels[member]];
	}
	for (size_t member = 0; sums && member < meter->core_count; member++) {
		uint64_t *sorted = counts[member], sum = 0;
		qsort(sorted, COUNTED_CALLS, sizeof *sorted, compare_leading_u64);
		bool is_work = (meter->instructions | meter->branches) >> meter->core_channels[member] & 1;
		if (is_work && (!sorted[0] || sorted[0] != sorted[COUNTED_CALLS / 2]))
			return false;
		size_t kept = is_work ? 1 : COUNTED_CALLS * 3 / 4;
		for (size_t i = 0; i < kept; i++)
			sum += sorted[i];
		costs[member] = (int64_t)((sum << FINE_BITS) / kept);
	}
	return sums;
}

static bool calibrate_core(struct trial *trial, struct patch_run *run, const struct event_list *list)
{
	struct live_settings *meter = &run->meter;
	if (!open_core(trial, run, list) || !count_crossings(trial, meter, 2, meter->retry_costs) ||
	    !count_crossings(trial, meter, 1, meter->core_costs))
		return false;
	for (size_t i = 0; i < meter->core_count; i++)
		meter->retry_costs[i] -= meter->core_costs[i];
	return true;
}

static void skip_faulting_read(int number, siginfo_t *info, void *context)
{
	uint64_t *pc = (uint64_t *)((char *)context + CONTEXT_PC_OFFSET);
	struct insn insn;
	if (info->si_code > 0 && arch_decode((const uint8_t *)*pc, INSN_MAX_SIZE, *pc, &insn) &&
	    arch_may_skip_read(&insn)) {
		*pc += insn.size;
		return;
	}
	signal(number, SIG_DFL);
	raise(number);
}

bool calibrate_runtime(struct patch_run *run, const struct tracee *tracee)
{
	struct trial trial = { 0 };
	struct sigaction usual;
	sigaction(SIGILL, &(struct sigaction){ .sa_sigaction = skip_faulting_read, .sa_flags = SA_SIGINFO }, &usual);
	run->meter.clock.tick_scale = settings_tick_scale(run);
	bool works =
		set_up(&trial, run, tracee) && (!run->core || calibrate_core(&trial, run, tracee->options.plan->list));
	if (works) {
		call(&trial, trial.slow, WARM_UP_CALLS);
		run->meter.cost_after_skipping =
			(int32_t)time_crossings(&trial, trial.slow, UINT32_MAX, run->core ? 4 : CALLS).unsubtracted;
		run->crossing_cost = (double)run->meter.cost_after_skipping / (1 << FINE_BITS);
	}
	if (works && !run->core)
		time_quiet_crossings(&trial, run);
	sigaction(SIGILL, &usual, NULL);
	if (trial.memory)
		munmap(trial.memory, sizeof *trial.memory);
	FOR_EACH(fd, trial.fds)
		kernel_close_event(*fd);
	arrfree(trial.fds);
	return works;
}
