#include "patch/patches.h"

#include "tracee/arena.h"
#include "tracee/breakpoints.h"

enum { PATCH_MAX_SIZE = MAX_WINDOW_INSNS * (STUB_MAX_SIZE + RELOCATED_MAX_SIZE), MOST_ATTEMPTS = 1000 };

struct patch_entry patch_entry_for(const struct patch *patch)
{
	struct patch *copy = NEW(struct patch);
	*copy = *patch;
	return (struct patch_entry){ patch->code.start, copy };
}

struct patch *patch_around(const struct address_space *space, uint64_t pc)
{
	const struct patch_entry *patches = patches_of(space)->patches;
	size_t count = COUNT_UP_TO(patches, pc);
	struct patch *patch = count ? patches[count - 1].patch : NULL;
	return patch && span_holds(patch->code, pc) ? patch : NULL;
}

struct patch *patch_over(struct address_space *space, uint64_t address)
{
	return patches_of(space)->patches ? patch_around(space, hmget(patches_of(space)->patched_bytes, address))
					  : NULL;
}

const struct patch_step *patch_step_at(const struct patch *patch, uint64_t address)
{
	for (size_t i = 0; patch && i < patch->count; i++)
		if (patch->steps[i].address == address)
			return &patch->steps[i];
	return NULL;
}

static void claim_bytes(struct address_space *space, const struct patch *patch, bool claimed)
{
	struct patch_space *own = patches_of(space);
	const struct span spans[] = { patch->window,
				      { patch->trampoline, patch->trampoline ? patch->trampoline + JUMP_SIZE : 0 } };
	for (size_t i = 0; i < COUNT_OF(spans); i++) {
		for (uint64_t at = spans[i].start; at < spans[i].end; at++) {
			if (claimed)
				hmput(own->patched_bytes, at, patch->code.start);
			else
				(void)hmdel(own->patched_bytes, at);
		}
	}
}

// The window's bytes as they are without the jump.
static void write_window(struct thread *thread, const struct patch *patch)
{
	uint8_t bytes[sizeof patch->original];
	size_t size = patch->window.end - patch->window.start;
	memcpy(bytes, patch->original, size);
	for (size_t i = 0; i < patch->count; i++) {
		const struct breakpoint *breakpoint = breakpoint_at(thread->space, patch->steps[i].address);
		if (breakpoint && breakpoint->planted)
			memcpy(bytes + (patch->steps[i].address - patch->window.start), arch.trap, arch.trap_size);
	}
	// A trap guards the jump while the rest of it changes.
	task_write(thread->task, patch->window.start, arch.trap, arch.trap_size);
	task_write(thread->task, patch->window.start + arch.trap_size, bytes + arch.trap_size, size - arch.trap_size);
	task_write(thread->task, patch->window.start, bytes, arch.trap_size);
}

void patch_suspend(struct thread *thread, struct patch *patch)
{
	if (patch->state != PATCH_LIVE)
		return;
	FOR_EACH(other, thread->space->threads)
		if (*other != thread)
			task_halt_if_running((*other)->task, NULL);
	write_window(thread, patch);
	patch->state = PATCH_SUSPENDED;
	patch->generation = ++thread->space->generation;
}

// Its code stays, as threads may be in it; and its trampoline, until no thread can be.
void patch_discard(struct thread *thread, struct patch *patch)
{
	if (!patch || patch->state == PATCH_DISCARDED)
		return;
	patch_suspend(thread, patch);
	struct patch window_only = *patch;
	window_only.trampoline = 0;
	claim_bytes(thread->space, &window_only, false);
	patch->state = PATCH_DISCARDED;
}

void patches_restore_trampolines(struct thread *thread)
{
	FOR_EACH(entry, patches_of(thread->space)->patches)
		if (entry->patch->trampoline)
			task_write(thread->task, entry->patch->trampoline, entry->patch->trampoline_original,
				   JUMP_SIZE);
}

void patches_forget(struct address_space *space, struct span span)
{
	for (size_t i = arrlenu(patches_of(space)->patches); i--;) {
		struct patch *patch = patches_of(space)->patches[i].patch;
		if (!span_holds(span, patch->window.start))
			continue;
		claim_bytes(space, patch, false);
		for (uint64_t slot = patch->code.start; slot < patch->code.end; slot += RELOCATED_MAX_SIZE)
			arena_free_slot(space, slot);
		free(patch);
		arrdel(patches_of(space)->patches, i);
	}
}

void patches_undo_since(struct thread *thread, uint64_t generation)
{
	FOR_EACH(entry, patches_of(thread->space)->patches) {
		struct patch *patch = entry->patch;
		if (patch->generation <= generation)
			continue;
		if (patch->state == PATCH_DISCARDED && patch_over(thread->space, patch->window.start))
			continue;
		patch->state = PATCH_LIVE;
		patch_discard(thread, patch);
	}
}

static bool is_inside(const struct patch *patch, uint64_t address)
{
	return address > patch->window.start && address < patch->window.end;
}

// A thread in a slot or in a patch that is not live may be about to jump back into the window.
static bool endangers(struct address_space *space, const struct patch *patch, uint64_t pc)
{
	const struct breakpoint *trapped = breakpoint_at(space, pc - arch.trap_size),
				*passing = breakpoint_at(space, arena_owner(space, pc));
	const struct patch *other = patch_around(space, pc);
	if (trapped && trapped->insn.size > arch.trap_size)
		return false;
	return is_inside(patch, pc) || (passing && is_inside(patch, passing->insn.address + passing->insn.size)) ||
	       (other && other != patch && is_inside(patch, other->window.end));
}

static bool is_occupied(struct thread *thread, const struct patch *patch)
{
	struct address_space *space = thread->space;
	FOR_EACH(replay, space->replays)
		if (span_holds(patch->window, replay->address))
			return true;
	for (uint64_t at = patch->window.start + 1; patches_of(space)->stacked_addresses && at < patch->window.end;
	     at++)
		if (hmgeti(patches_of(space)->stacked_addresses, at) >= 0)
			return true;
	FOR_EACH(each, space->threads) {
		const struct thread *other = *each;
		uint64_t pc = 0;
		if (other != thread && (!task_halt_if_running(other->task, &pc) || endangers(space, patch, pc) ||
					endangers(space, patch, other->resume_at)))
			return true;
	}
	return false;
}

// The first instruction has a trap throughout, so no thread can enter while the others are looked at.
static bool go_live(struct thread *thread, struct patch *patch)
{
	uint8_t jump[JUMP_SIZE];
	size_t size = patch->trampoline ? SHORT_JUMP_SIZE : JUMP_SIZE;
	if (!arch_write_jump(patch->window.start, patch->trampoline ? patch->trampoline : patch->code.start, size,
			     jump) ||
	    !breakpoint_plant_trap(thread, patch->window.start) || is_occupied(thread, patch))
		return false;
	task_write(thread->task, patch->window.start + arch.trap_size, jump + arch.trap_size, size - arch.trap_size);
	task_write(thread->task, patch->window.start, jump, arch.trap_size);
	patch->state = PATCH_LIVE;
	patch->generation = ++thread->space->generation;
	return true;
}

static bool is_red_zone_dead(const struct breakpoint *breakpoint, bool entry_is_looped_to)
{
	if (breakpoint->insn.flow == FLOW_RETURN || !breakpoint->site)
		return breakpoint->insn.flow == FLOW_RETURN || breakpoint->pinned;
	FOR_EACH(action, breakpoint->site->actions)
		if (action->kind == ACTION_ENTER)
			return !entry_is_looped_to;
	return false;
}

struct builder {
	struct thread *thread;
	const struct site_plan *plan;
	enum window_shapes shapes;
	struct span joined; // The window of a patch that the new one may replace.
	uint64_t bias;
	bool entry_is_looped_to;
};

static const struct breakpoint *recorded_at(struct address_space *space, uint64_t address)
{
	const struct breakpoint *breakpoint = breakpoint_at(space, address);
	return breakpoint && breakpoint->planted &&
			       (breakpoint->site || breakpoint->pinned || breakpoint->hooks || breakpoint->expected)
		       ? breakpoint
		       : NULL;
}

// The jumps into the patch belong to its first stub, and the way out to its last.
static void share_out_extra_work(const struct builder *builder, const struct window *window, struct patch *patch)
{
	const struct insn *last = &window->insns[window->count - 1];
	struct extra_work way_in = { 1 + (window->trampoline != 0), 1 + (window->trampoline != 0) };
	struct extra_work way_out = arch_extra_work(last, last->flow == FLOW_JUMP);
	for (size_t i = 0; i < window->count; i++) {
		patch->steps[i] =
			(struct patch_step){ .address = window->insns[i].address + builder->bias, .before = way_in };
		if (recorded_at(builder->thread->space, patch->steps[i].address))
			way_in = (struct extra_work){ 0 };
	}
	for (size_t i = window->count; i--;) {
		const struct breakpoint *breakpoint = recorded_at(builder->thread->space, patch->steps[i].address);
		// A return is counted at its crossing, and is then as good as a jump that was added.
		patch->steps[i].after =
			breakpoint && site_ends_frame(breakpoint->site) ? (struct extra_work){ 1, 1 } : way_out;
		if (breakpoint)
			way_out = (struct extra_work){ 0 };
	}
}

// With `base` 0, only to learn the size.
static const char *assemble(const struct builder *builder, const struct window *window, uint64_t base,
			    struct patch *patch, uint8_t *code)
{
	struct address_space *space = builder->thread->space;
	struct recorder *recorder = recorder_of(space->tracee);
	size_t size = 0;
	share_out_extra_work(builder, window, patch);
	for (size_t i = 0; i < window->count; i++) {
		struct patch_step *step = &patch->steps[i];
		struct insn insn;
		arch_decode(window->insns[i].bytes, window->insns[i].size, step->address, &insn);
		const struct breakpoint *breakpoint = recorded_at(space, insn.address);
		step->request = recorder_request(recorder);
		step->request.red_zone_is_dead =
			breakpoint && is_red_zone_dead(breakpoint, builder->entry_is_looped_to);
		const char *reason = breakpoint ? breakpoint_describe_stub(breakpoint, &step->request) : NULL;
		if (reason)
			return reason;
		step->offset = (uint16_t)size;
		step->request.id = breakpoint && base ? recorder_enrol(recorder, breakpoint, step->request,
								       step->before, step->after)
						      : 0;
		if (breakpoint)
			step->stub = arch_write_stub(step->request, code + size);
		size += step->stub.size;
		if (failed((recorder->core ? arch_relocate_evenly
					   : arch_relocate)(&insn, base ? base + size : insn.address, &step->moved)))
			return "an instruction there cannot be moved";
		if (i + 1 < window->count)
			arch_drop_way_on(&step->moved);
		memcpy(code + size, step->moved.code, step->moved.size);
		size += step->moved.size;
	}
	patch->count = window->count;
	patch->code = (struct span){ base, base + size };
	return NULL;
}

// What was analysed is the file, which the loader or the program may have changed in memory.
static bool read_original(const struct builder *builder, struct span span, uint8_t *out)
{
	size_t size = span.end - span.start, available;
	const uint8_t *expected = binary_code(builder->plan->binary, span.start - builder->bias, &available);
	if (!expected || !task_read(builder->thread->task, span.start, out, size))
		return false;
	for (size_t i = 0; i < size; i++) {
		const struct breakpoint *breakpoint = breakpoint_at(builder->thread->space, span.start + i);
		if (breakpoint && breakpoint->planted)
			memcpy(out + i, breakpoint->insn.bytes, arch.trap_size);
	}
	return !memcmp(out, expected, size);
}

static bool is_taken(void *context, struct span span)
{
	const struct builder *builder = context;
	struct address_space *space = builder->thread->space;
	for (uint64_t at = span.start + builder->bias; at < span.end + builder->bias; at++) {
		const struct breakpoint *breakpoint = breakpoint_at(space, at);
		if (!span_holds(builder->joined, at) && (patch_over(space, at) || (breakpoint && breakpoint->hooks)))
			return true;
	}
	return false;
}

static const char *find_window(struct builder *builder, const uint64_t *sites, size_t count, struct window *out)
{
	return window_find(builder->plan->maps,
			   &(struct window_request){ sites, count, builder->shapes, is_taken, builder }, out);
}

// Where the window before a site has taken the bytes that the site needs, one window may do for both.
static bool join_earlier(struct builder *builder, uint64_t address, struct window *out)
{
	struct patch *earlier = NULL;
	for (uint64_t back = 1; back < JUMP_SIZE && !earlier; back++)
		earlier = patch_over(builder->thread->space, address - back);
	if (!earlier)
		return false;
	const uint64_t sites[] = { earlier->window.start - builder->bias, address - builder->bias };
	builder->joined = earlier->window;
	const char *reason = find_window(builder, sites, COUNT_OF(sites), out);
	builder->joined = (struct span){ 0 };
	if (reason || out->span.end + builder->bias < earlier->window.end)
		return false;
	patch_discard(builder->thread, earlier);
	return true;
}

static const char *build(struct builder *builder, uint64_t address)
{
	struct thread *thread = builder->thread;
	struct window window;
	struct patch patch = { .state = PATCH_SUSPENDED };
	uint8_t code[PATCH_MAX_SIZE], jump[JUMP_SIZE];
	const char *reason = find_window(builder, &(uint64_t){ address - builder->bias }, 1, &window);
	if (!reason || join_earlier(builder, address, &window))
		reason = assemble(builder, &window, 0, &patch, code);
	if (reason)
		return reason;
	patch.window = (struct span){ window.span.start + builder->bias, window.span.end + builder->bias };
	patch.trampoline = window.trampoline ? window.trampoline + builder->bias : 0;
	if (!read_original(builder, patch.window, patch.original) ||
	    (patch.trampoline &&
	     !read_original(builder, (struct span){ patch.trampoline, patch.trampoline + JUMP_SIZE },
			    patch.trampoline_original)))
		return "the code in memory is not that of the file";
	uint64_t base = arena_take_room(thread, address, patch.code.end);
	if (!base || assemble(builder, &window, base, &patch, code) ||
	    !task_write(thread->task, base, code, patch.code.end - base) ||
	    (patch.trampoline && !(arch_write_jump(patch.trampoline, base, JUMP_SIZE, jump) &&
				   task_write(thread->task, patch.trampoline, jump, JUMP_SIZE))))
		return "there is no room for a stub near it";
	patch.generation = ++thread->space->generation;
	INSERT(patches_of(thread->space)->patches, COUNT_UP_TO(patches_of(thread->space)->patches, base),
	       patch_entry_for(&patch));
	claim_bytes(thread->space, &patch, true);
	go_live(thread, patch_around(thread->space, base));
	return NULL;
}

static void patch_function(struct thread *thread, const struct loaded *loaded, struct breakpoint *hit)
{
	struct address_space *space = thread->space;
	struct builder builder = { .thread = thread, .plan = loaded->plan, .bias = loaded->module.bias };
	builder.shapes = recorder_of(space->tracee)->core ? WINDOWS_ONE_EXIT : WINDOWS_SIMPLE;
	const struct code_map *map =
		hit->site ? code_map_at(loaded->plan->maps, hit->insn.address - builder.bias) : NULL;
	const struct body none = { 0 }, *body = map ? &map->body : &none;
	FOR_EACH(insn, body->insns)
		builder.entry_is_looped_to |=
			(insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH) && insn->target == body->entry;
	FOR_EACH(insn, body->insns) {
		struct breakpoint *breakpoint = breakpoint_at(space, insn->address + builder.bias);
		if (breakpoint && breakpoint->site && !breakpoint->why_it_traps &&
		    !patch_over(space, breakpoint->insn.address))
			breakpoint->why_it_traps = build(&builder, breakpoint->insn.address);
	}
	if (!hit->why_it_traps && !patch_over(space, hit->insn.address))
		hit->why_it_traps = build(&builder, hit->insn.address);
}

void patch_breakpoint(struct thread *thread, struct breakpoint *breakpoint)
{
	struct address_space *space = thread->space;
	struct patch *patch = patch_over(space, breakpoint->insn.address);
	if (breakpoint->why_it_traps || !breakpoint->planted || (!breakpoint->site && !breakpoint->pinned))
		return;
	if (!patch)
		patch_function(thread, space_module_at(space, breakpoint->insn.address), breakpoint);
	else if (patch->state == PATCH_SUSPENDED && !go_live(thread, patch) && ++patch->failures == MOST_ATTEMPTS)
		breakpoint->why_it_traps = "some thread was always inside the instructions that a jump would replace";
	else if (patch->state == PATCH_LIVE)
		patch->failures = 0;
}
