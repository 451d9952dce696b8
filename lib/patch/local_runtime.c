#include "patch/local_runtime.h"

#include "counter/kernel.h"
#include "patch/image.h"
#include "patch/settings.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { BATCHES = 7 };
// perforate's own signal handlers may run on the runtime's stack.
enum { CODE_SIZE = 128 << 10, STACK_SIZE = 128 << 10, HEAP_SIZE = 512 << 10 };

// It lies within one zone.
struct local_memory {
	uint8_t code[CODE_SIZE];
	uint8_t core_pages[MAX_CORE_COUNTERS][LARGEST_PAGE];
	uint8_t directory[DIRECTORY_SIZE];
	uint8_t stack[STACK_SIZE];
	struct runtime_block block;
	struct runtime_space space;
	uint64_t run_counts[sizeof(struct run_counts) / sizeof(uint64_t) + 1];
	struct sigaction usual_illegal, usual_trap;
	sigset_t usual_mask;
	_Alignas(BLOCK_ALIGNMENT) uint8_t heap[HEAP_SIZE];
};

static const struct local_runtime *running;

static const uint8_t *write_function(const struct local_runtime *local, const struct patch_run *run, uint8_t *code,
				     bool is_slow)
{
	enum { SITES_AT = 4 * STUB_MAX_SIZE, SITE_SIZE = 128 };
	size_t size = 0;
	for (size_t i = 0; i < 2; i++) {
		struct runtime_site *site = (struct runtime_site *)(code + SITES_AT + i * SITE_SIZE);
		enum runtime_entry plain = is_slow ? ENTRY_OTHER : i ? ENTRY_RETURN : ENTRY_ENTER;
		uint64_t entry =
			(uintptr_t)local->memory->code + (uint64_t)runtime_offsets().entries[entry_for(run, plain)];
		struct stub_layout layout = arch_write_stub(
			(struct stub_request){ (uintptr_t)code + size, (uintptr_t)site, local->blocks, true, entry },
			code + size);
		*site = (struct runtime_site){ .entry = entry,
					       .address = (uintptr_t)code + size,
					       .frame = frame_rule_at_entry(),
					       .action_count = 1,
					       .work_slot = (uint16_t)i,
					       .spill = layout.spill,
					       .is_site = true,
					       .plain_entry = (uint8_t)plain,
					       .is_slow = is_slow };
		site->actions[0].kind = i ? ACTION_RETURN : ACTION_ENTER;
		size += layout.size;
	}
	arch_write_return(code + size);
	return code;
}

static void set_up_data(const struct patch_run *run, const struct tracee *tracee, struct local_memory *memory)
{
	struct runtime_block *block = &memory->block;
	struct runtime_space *space = &memory->space;
	settings_describe(run, account_settings(tracee->options.account), space, (uintptr_t)space);
	space->family.settings.skip = space->family.settings.announces = false;
	space->family.settings.details = (struct detail_settings){ 0 };
	space->family.settings.run = (struct run_counts *)memory->run_counts;
	space->family.settings.run->begun[0] = UINT32_MAX; // A thread seldom shares its numbers once they are large.
	space->family.settings.numbered_regions = 1;
	space->family.settings.reads_on_demand = run->core.access != ACCESS_DIRECT;
	space->reads_every_call = true;
	settings_clear_pages(&block->counters, (uintptr_t)&block->counters);
	space->segment = (struct segment_header *)memory->heap;
	*space->segment = (struct segment_header){ BLOCK_ALIGNMENT, HEAP_SIZE };
	block->frame.self = (uintptr_t)block;
	block->switch_head = block->fault_head = &block->no_head;
	block->clock = run->meter.clock;
	block->space = space;
	block->serial = block->has_counters = true;
	block->own_stack.span = (struct span){ 1, INT64_MAX };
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

// Does what perforate does for the program. What this adds to the counts is the same at each stop, and the runtime
// takes it for the stop's own.
static void serve_reading(int number __attribute__((unused)), siginfo_t *info __attribute__((unused)), void *context)
{
	const struct local_runtime *local = running;
	const struct core_settings *core = &local->space->core;
	struct runtime_counters *counters = &local->block->counters;
	struct core_reading *reading = local->block->arguments[0] ? &counters->meter.reading : &counters->first;
	counters_read(local->counters, local->values);
	for (size_t i = 0; i < core->count; i++)
		reading->counts[i] = local->values[core->channels[i] - FIRST_EVENT_CHANNEL];
	reading->attempts = 1;
	counters->times.active = UINT32_MAX;
	*(uint64_t *)((char *)context + CONTEXT_PC_OFFSET) =
		(uintptr_t)local->memory->code + (uint64_t)runtime_offsets().request_trap + arch.trap_size;
}

static void take_signals(const struct local_runtime *local)
{
	struct local_memory *memory = local->memory;
	sigset_t wanted;
	running = local;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGILL);
	sigaddset(&wanted, SIGTRAP);
	sigaction(SIGILL, &(struct sigaction){ .sa_sigaction = skip_faulting_read, .sa_flags = SA_SIGINFO },
		  &memory->usual_illegal);
	sigaction(SIGTRAP,
		  local->space->core.access == ACCESS_STOP
			  ? &(struct sigaction){ .sa_sigaction = serve_reading, .sa_flags = SA_SIGINFO }
			  : NULL,
		  &memory->usual_trap);
	sigprocmask(SIG_UNBLOCK, &wanted, &memory->usual_mask);
}

struct local_runtime *local_runtime_create(const struct patch_run *run, const struct tracee *tracee)
{
	enum { FUNCTION_SIZE = 1024 };
	struct local_memory *memory =
		mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return NULL;
	SCOPED(local_runtime_destroy) struct local_runtime *local = NEW(struct local_runtime);
	uint8_t *functions = memory->code + (runtime_size() / FUNCTION_SIZE + 1) * FUNCTION_SIZE;
	*local = (struct local_runtime){ .block = &memory->block,
					 .space = &memory->space,
					 .counters = counters_none(),
					 .values = allocate(tracee->channel_count, sizeof(uint64_t)),
					 .memory = memory,
					 .blocks = arch.has_block_register ? (uintptr_t)&memory->block
									   : (uintptr_t)memory->directory };
	memcpy(memory->code, runtime_image, runtime_size());
	local->quiet = write_function(local, run, functions, false);
	local->slow = write_function(local, run, functions + FUNCTION_SIZE, true);
	__builtin___clear_cache((char *)memory->code, (char *)functions + 2 * FUNCTION_SIZE);
	set_up_data(run, tracee, memory);
	take_signals(local);
	return mprotect(memory->code, CODE_SIZE, PROT_READ | PROT_EXEC) == 0 ? TAKE(local) : NULL;
}

void local_runtime_destroy(struct local_runtime *local)
{
	if (!local)
		return;
	sigprocmask(SIG_SETMASK, &local->memory->usual_mask, NULL);
	sigaction(SIGILL, &local->memory->usual_illegal, NULL);
	sigaction(SIGTRAP, &local->memory->usual_trap, NULL);
	running = NULL;
	munmap(local->memory, sizeof *local->memory);
	counters_close(local->counters);
	free(local->values);
	free(local);
}

// It is pinned, as what it counts while it is off the counters would be no cost of a crossing.
int local_runtime_add_group(struct local_runtime *local, const struct patch_run *run, const struct counter_plan *plan,
			    const struct counter_group *group, size_t kind)
{
	bool is_mapped = run->core.access != ACCESS_STOP;
	int errnum = counters_add_core(local->counters, plan, (struct core_opening){ group, kind, 0, is_mapped, true });
	SCOPED(array_free) struct open_counter *list = is_mapped && !errnum ? counters_list(local->counters) : NULL;
	FOR_EACH(each, list) {
		size_t counter = settings_counter_of(run, each->event);
		const struct perf_event_mmap_page **known = &local->block->counters.pages[counter][kind];
		void *page = local->memory->core_pages[counter];
		if (*known != page && !kernel_map_event(each->fd, page))
			return errno;
		*known = page;
	}
	return errnum;
}

void local_runtime_call(const struct local_runtime *local, const uint8_t *function, size_t count)
{
	arch_run_empty_calls(function, local->blocks, &local->block->frame, count);
}

// The median batch. The clock may be coarser than a crossing is, so a batch gives its mean.
struct crossing_times local_runtime_time(const struct local_runtime *local, const uint8_t *function,
					 uint32_t until_work_is_timed, size_t calls)
{
	struct runtime_block *block = local->block;
	struct crossing_times batches[BATCHES];
	for (size_t i = 0; i < BATCHES; i++) {
		block->until_work_is_timed = until_work_is_timed;
		local_runtime_call(local, function, 1);
		uint64_t fine = block->meter.fine, time = block->account.time;
		local_runtime_call(local, function, calls);
		batches[i] = (struct crossing_times){ (block->meter.fine - fine) / (2 * calls),
						      ((block->account.time - time) << FINE_BITS) / (2 * calls) };
	}
	qsort(batches, BATCHES, sizeof *batches, compare_leading_u64);
	return batches[BATCHES / 2];
}
