#include "patch/install.h"

#include "patch/assemble.h"
#include "patch/jumps.h"
#include "patch/patches.h"
#include "region/window_cache.h"
#include "tracee/breakpoints.h"

enum { MOST_REGROUPINGS = 4 };

// The probes of one file that are planned together.
struct batch {
	struct thread *thread;
	const struct loaded *loaded;
	uint64_t *sites;	 // array, sorted, of link-time addresses
	struct patch **replaced; // array: those whose probes are among them
};

static bool is_replaced(const struct batch *batch, const struct patch *patch)
{
	FOR_EACH(each, batch->replaced)
		if (*each == patch)
			return true;
	return false;
}

static bool has_site(const struct batch *batch, uint64_t address)
{
	size_t count = COUNT_UP_TO(batch->sites, address - batch->loaded->module.bias);
	return count && batch->sites[count - 1] == address - batch->loaded->module.bias;
}

static bool is_in_use(const struct breakpoint *breakpoint)
{
	return breakpoint_needs_stub(breakpoint) ||
	       (breakpoint && breakpoint->planted && (breakpoint->hooks || breakpoint->expected));
}

// The first byte that is not the batch's to replace, or 0.
static uint64_t find_obstacle(const struct batch *batch, struct span span)
{
	struct address_space *space = batch->thread->space;
	bool has_patch = patch_over_span(space, span);
	for (uint64_t at = span.start; at < span.end; at++) {
		const struct patch *patch = has_patch ? patch_over(space, at) : NULL;
		if (patch ? !is_replaced(batch, patch) : is_in_use(breakpoint_at(space, at)) && !has_site(batch, at))
			return at;
	}
	return 0;
}

static bool is_taken(void *context, struct span span)
{
	const struct batch *batch = context;
	uint64_t bias = batch->loaded->module.bias;
	return find_obstacle(batch, (struct span){ span.start + bias, span.end + bias });
}

// It lasts until the next is asked for.
static const struct window_plan *plan_batch(struct batch *batch)
{
	struct window_request request = { .sites = batch->sites,
					  .site_count = arrlenu(batch->sites),
					  .shapes = run_of(batch->thread->space->tracee)->groups ? WINDOWS_ONE_EXIT
												 : WINDOWS_ANY,
					  .moves_syscalls = true,
					  .is_taken = is_taken,
					  .context = batch };
	FOR_EACH(site, batch->sites) {
		const struct breakpoint *breakpoint =
			breakpoint_at(batch->thread->space, *site + batch->loaded->module.bias);
		request.moves_syscalls &= breakpoint->insn.flow != FLOW_SYSCALL || breakpoint->hooks & HOOK_SYSCALL;
	}
	return window_cache_plan(batch->loaded->plan->windows, &request);
}

static bool can_have_jump(const struct breakpoint *breakpoint)
{
	return breakpoint_needs_stub(breakpoint) && !breakpoint->why_it_traps &&
	       !(breakpoint->hooks & STOPPING_HOOKS) && !breakpoint->expected;
}

// What was analysed is the file, which the loader or the program may have changed in memory.
static bool is_as_in_file(const struct batch *batch, struct span span)
{
	uint8_t bytes[INSN_MAX_SIZE];
	size_t size = span.end - span.start, available = 0;
	const uint8_t *expected = binary_code(batch->loaded->module.binary, span.start, &available);
	uint64_t address = span.start + batch->loaded->module.bias;
	if (available < size || !task_read(batch->thread->task, address, bytes, size))
		return false;
	for (size_t i = 0; i + arch.trap_size <= size; i++) {
		const struct breakpoint *breakpoint =
			bytes[i] == *arch.trap ? breakpoint_at(batch->thread->space, address + i) : NULL;
		if (breakpoint && breakpoint->planted)
			memcpy(bytes + i, breakpoint->insn.bytes, arch.trap_size);
	}
	return !memcmp(bytes, expected, size);
}

static bool is_group_as_in_file(const struct batch *batch, const struct window_group *group)
{
	for (const struct window_insn *each = group->insns; each < group->insns + group->insn_count; each++)
		if (!is_as_in_file(batch, (struct span){ each->insn.address, each->insn.address + each->insn.size }))
			return false;
	for (const struct window_jump *jump = group->jumps; jump < group->jumps + group->jump_count; jump++) {
		uint64_t start = jump->trampoline ? jump->trampoline : jump->address;
		if (!is_as_in_file(batch, (struct span){ start, start + JUMP_SIZE }))
			return false;
	}
	return true;
}

static void refuse(const struct batch *batch, uint64_t site, const char *reason)
{
	struct breakpoint *breakpoint = breakpoint_at(batch->thread->space, site + batch->loaded->module.bias);
	if (breakpoint_needs_stub(breakpoint))
		breakpoint->why_it_traps = reason;
}

// Adds the new patches to the array *made.
static void build(const struct batch *batch, const struct window_plan *plan, struct patch ***made)
{
	SCOPED(array_free) struct patch **patches = NULL;
	uint64_t bias = batch->loaded->module.bias;
	FOR_EACH(group, plan->groups) {
		const char *reason = "the code in memory is not that of the file";
		struct patch *patch =
			is_group_as_in_file(batch, group) ? assemble_patch(batch->thread, group, bias, &reason) : NULL;
		for (size_t i = 0; i < group->insn_count; i++) {
			if (patch)
				patches_forget_trap_stub(batch->thread->space, patch->steps[i].address);
			else
				refuse(batch, group->insns[i].insn.address, reason);
		}
		if (patch) {
			arrput(patches, patch);
			arrput(*made, patch);
		}
	}
	patches_add(batch->thread->space, patches);
}

// Takes in the probes that are in the way. False if they must stay as they are.
static bool widen(struct batch *batch, uint64_t taken_at)
{
	uint64_t bias = batch->loaded->module.bias;
	uint64_t at =
		taken_at ? find_obstacle(batch, (struct span){ taken_at + bias, taken_at + bias + INSN_MAX_SIZE }) : 0;
	struct patch *patch = at ? patch_over(batch->thread->space, at) : NULL;
	if (!patch && !can_have_jump(breakpoint_at(batch->thread->space, at)))
		return false;
	if (patch)
		arrput(batch->replaced, patch);
	else
		arrput(batch->sites, at - bias);
	for (size_t i = 0; patch && i < patch->count; i++)
		if (patch->steps[i].stub.size)
			arrput(batch->sites, patch->steps[i].address - bias);
	return true;
}

// Where a neighbour has the bytes that a probe needs, one group may do for both.
static bool regroup(const struct batch *outer, const struct window_refusal *refusal, struct patch ***made)
{
	struct batch batch = { .thread = outer->thread, .loaded = outer->loaded };
	bool fits = false;
	uint64_t taken_at = refusal->taken_at;
	arrput(batch.sites, refusal->site);
	for (int attempt = 0; !fits && attempt < MOST_REGROUPINGS && widen(&batch, taken_at); attempt++) {
		SORT(batch.sites, compare_leading_u64);
		const struct window_plan *plan = plan_batch(&batch);
		fits = !arrlen(plan->refusals);
		taken_at = fits ? 0 : plan->refusals->taken_at;
		for (size_t i = 0; fits && i < arrlenu(batch.replaced); i++)
			patch_discard(batch.thread, batch.replaced[i]);
		if (fits)
			build(&batch, plan, made);
	}
	arrfree(batch.sites);
	arrfree(batch.replaced);
	return fits;
}

static void install_batch(struct batch *batch, struct patch ***made)
{
	const struct window_plan *plan = plan_batch(batch);
	SCOPED(array_free) struct window_refusal *refusals = COPY_OF(plan->refusals);
	build(batch, plan, made);
	FOR_EACH(refusal, refusals)
		if (!patch_over(batch->thread->space, refusal->site + batch->loaded->module.bias) &&
		    !regroup(batch, refusal, made))
			refuse(batch, refusal->site, refusal->reason);
}

void install_pending(struct thread *thread)
{
	struct address_space *space = thread->space;
	SCOPED(array_free) uint64_t *pending = TAKE(patches_of(space)->pending);
	SCOPED(array_free) struct patch **made = NULL;
	SCOPED(array_free) struct patch **kept = NULL;
	if (!pending || space->releasing || space->has_shadow_stack)
		return;
	SORT(pending, compare_leading_u64);
	task_hold_writes(thread->task);
	for (size_t i = 0; i < arrlenu(pending);) {
		struct batch batch = { .thread = thread, .loaded = space_module_at(space, pending[i]) };
		for (; i < arrlenu(pending) && space_module_at(space, pending[i]) == batch.loaded; i++)
			if (batch.loaded && (!i || pending[i] != pending[i - 1]) &&
			    can_have_jump(breakpoint_at(space, pending[i])) && !patch_over(space, pending[i]))
				arrput(batch.sites, pending[i] - batch.loaded->module.bias);
		if (batch.sites)
			install_batch(&batch, &made);
		arrfree(batch.sites);
	}
	FOR_EACH(patch, made)
		if ((*patch)->state == PATCH_SUSPENDED)
			arrput(kept, *patch);
	jumps_write(thread, kept);
	task_release_writes(thread->task);
}

void install_jump(struct thread *thread, struct breakpoint *breakpoint)
{
	SCOPED(array_free) struct patch **patches = NULL;
	struct patch *patch = patch_over(thread->space, breakpoint->insn.address);
	if (breakpoint->hooks & STOPPING_HOOKS)
		breakpoint->why_it_traps = "perforate needs a stop there for itself";
	if (patch && patch->state == PATCH_SUSPENDED && !thread->space->releasing) {
		arrput(patches, patch);
		jumps_write(thread, patches);
	} else if (!patch && can_have_jump(breakpoint)) {
		arrput(patches_of(thread->space)->pending, breakpoint->insn.address);
		install_pending(thread);
	}
}

uint64_t install_stub(struct thread *thread, const struct breakpoint *breakpoint)
{
	struct window_insn alone = { .insn = breakpoint->insn, .target_index = TARGET_IS_ORIGINAL };
	SCOPED(array_free) struct patch **patches = NULL;
	const char *reason;
	uint64_t stub = patches_stub(thread->space, breakpoint->insn.address);
	if (stub || !breakpoint_needs_stub(breakpoint))
		return stub;
	struct patch *patch =
		assemble_patch(thread, &(struct window_group){ .insns = &alone, .insn_count = 1 }, 0, &reason);
	if (!patch)
		return 0;
	arrput(patches, patch);
	patches_add(thread->space, patches);
	return patch->code.start;
}

struct breakpoint *install_breakpoint(struct thread *thread, uint64_t address)
{
	struct patch *patch = patch_over(thread->space, address);
	const struct patch_step *step = patch_step_at(patch, address);
	if (patch && !step)
		return NULL;
	if (step && !step->stub.size)
		patch_discard(thread, patch);
	return breakpoint_plant_trap(thread, address);
}
