#include "probe/copies.h"

#include "binary/symbols.h"
#include "tracee/actions.h"
#include "tracee/arena.h"
#include "tracee/engine.h"

// Code is taken for a copy if it has a whole function, or so many bytes other than padding.
enum { ENOUGH_BYTES = 12, COMPARED_BYTES = 256 };

// Its spans and addresses are the original's.
struct copy {
	struct thread *thread;
	const struct module *module;
	uint64_t distance; // From the original.
};

// A unit of code has the size of a trap.
struct unit {
	uint8_t copied[sizeof arch.trap], unprobed[sizeof arch.trap];
};

static bool units_equal(const uint8_t *a, const uint8_t *b)
{
	return !memcmp(a, b, arch.trap_size);
}

// False if what the copy has there did not come from the original, with or without its probe.
static bool read_unit(const struct copy *copy, uint64_t address, struct unit *out)
{
	struct address_space *space = copy->thread->space;
	uint8_t now[sizeof arch.trap];
	size_t available = 0;
	const uint8_t *in_file = binary_code(copy->module->binary, address - copy->module->bias, &available);
	if (!in_file || available < arch.trap_size || !task_read(copy->thread->task, address, now, arch.trap_size) ||
	    !task_read(copy->thread->task, address + copy->distance, out->copied, arch.trap_size))
		return false;
	const struct breakpoint *breakpoint = breakpoint_at(space, address);
	const uint8_t *unprobed = ENGINE_ASK(space->tracee, covers, space, address) ? in_file
				  : breakpoint					    ? breakpoint->insn.bytes
										    : now;
	memcpy(out->unprobed, unprobed, arch.trap_size);
	return units_equal(out->copied, now) || units_equal(out->copied, unprobed) ||
	       (breakpoint && units_equal(out->copied, arch.trap));
}

// How far the copy reaches either way from `address`, up to `limit`. *weight gets its bytes that are not padding.
static struct span find_extent(const struct copy *copy, uint64_t address, uint64_t limit, size_t *weight)
{
	struct span span = { address, address };
	struct unit unit;
	*weight = 0;
	for (; span.end - address < limit && read_unit(copy, span.end, &unit); span.end += arch.trap_size)
		*weight += units_equal(unit.unprobed, arch.trap) ? 0 : arch.trap_size;
	for (; address - span.start < limit && read_unit(copy, span.start - arch.trap_size, &unit);
	     span.start -= arch.trap_size)
		*weight += units_equal(unit.unprobed, arch.trap) ? 0 : arch.trap_size;
	return span;
}

// How much speaks for the probe at `address` having been copied. 0 if too little does.
static size_t weigh(const struct copy *copy, uint64_t address)
{
	size_t weight;
	struct span function, span = find_extent(copy, address, COMPARED_BYTES, &weight);
	uint64_t bias = copy->module->bias;
	if (span.end == address)
		return 0;
	if (weight >= ENOUGH_BYTES)
		return weight;
	bool is_whole = weight > 2U * arch.trap_size &&
			binary_function_around(copy->module->binary, address - bias, &function) &&
			span.start <= function.start + bias && function.end + bias <= span.end;
	return is_whole ? weight : 0;
}

static bool clean(const struct copy *copy, uint64_t address)
{
	struct address_space *space = copy->thread->space;
	size_t weight;
	struct span span = find_extent(copy, address, UINT64_MAX, &weight);
	struct unit unit;
	for (uint64_t at = span.start; at < span.end && read_unit(copy, at, &unit); at += arch.trap_size) {
		const struct breakpoint *breakpoint = breakpoint_at(space, at);
		if (breakpoint && breakpoint->site)
			tracee_miss_site(space->tracee, breakpoint->site,
					 "the program ran a copy of its code at another address");
		if (!units_equal(unit.copied, unit.unprobed) &&
		    !task_write(copy->thread->task, at + copy->distance, unit.unprobed, arch.trap_size))
			return false;
	}
	ENGINE_TELL(space->tracee, unloaded, space,
		    (struct span){ span.start + copy->distance, span.end + copy->distance });
	return true;
}

static bool is_known_code(const struct address_space *space, uint64_t address)
{
	const struct loaded *loaded = space_module_at(space, address);
	return arenas_hold(space, address) ||
	       (loaded && module_has_code_in(&loaded->module, (struct span){ address, address + 1 }));
}

// An array. The trap may be a copied one, or one that a copied jump has led to.
static struct copied_probe *list_traps(struct thread *thread)
{
	struct address_space *space = thread->space;
	uint64_t address = arch_trap_address(task_regs(thread->task));
	if (is_known_code(space, address) || !thread_has_trapped(thread, &(bool){ false }))
		return NULL;
	struct copied_probe *traps = ENGINE_ASK(space->tracee, list_jumps_to, space, address);
	for (ptrdiff_t i = 0; i < arrlen(space->breakpoints); i++)
		arrput(traps, ((struct copied_probe){ space->breakpoints[i]->insn.address, address }));
	return traps;
}

// A jump is relative, so its copy leads as far from perforate's code as it lies from the original.
static struct copied_probe *list_jumps(struct thread *thread)
{
	uint64_t pc = arch_pc(task_regs(thread->task));
	siginfo_t info;
	if (!task_signal_info(thread->task, &info) || info.si_code <= 0 || (uintptr_t)info.si_addr != pc)
		return NULL;
	return ENGINE_ASK(thread->space->tracee, list_jumps_to, thread->space, pc);
}

bool copies_recover(struct thread *thread, int signal)
{
	if (!thread->space->breakpoints || (signal != SIGTRAP && signal != SIGSEGV))
		return false;
	SCOPED(array_free)
	struct copied_probe *candidates = signal == SIGTRAP ? list_traps(thread) : list_jumps(thread);
	struct copy best = { 0 };
	uint64_t original = 0;
	size_t best_weight = 0;
	task_hold_writes(thread->task);
	FOR_EACH(probe, candidates) {
		const struct loaded *loaded = space_module_at(thread->space, probe->original);
		struct copy copy = { thread, loaded ? &loaded->module : NULL, probe->copy - probe->original };
		size_t weight =
			loaded && !is_known_code(thread->space, probe->copy) ? weigh(&copy, probe->original) : 0;
		if (weight <= best_weight)
			continue;
		best = copy;
		best_weight = weight;
		original = probe->original;
	}
	bool is_clean = best_weight && clean(&best, original);
	task_release_writes(thread->task);
	if (!is_clean)
		return false;
	arch_set_pc(task_change_regs(thread->task), original + best.distance);
	if (signal == SIGTRAP)
		actions_repair_after_trap(thread);
	return true;
}
