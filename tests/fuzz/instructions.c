// Machine code: its lengths, and the copies that the engines make of it.
#include "fuzz.h"

#include "arch/jumps.h"
#include "count/fragment.h"

enum { ORIGIN = 0x400000 };

struct code {
	const uint8_t *bytes;
	size_t size;
	uint8_t choices; // A bit for each way in which a fragment can differ.
};

static bool find_origin(void *context, uint64_t address, struct code_origin *out)
{
	const struct code *code = context;
	static struct jit_code *jit;
	jit = jit ? jit : jit_code_create(0);
	*out = (struct code_origin){ .span = { ORIGIN, ORIGIN + code->size },
				     .jit = jit,
				     .may_change = code->choices & 1,
				     .is_readable = true };
	return span_holds(out->span, address);
}

static bool decode(void *context, uint64_t address, uint64_t end, struct insn *out)
{
	const struct code *code = context;
	return address >= ORIGIN && address < end &&
	       arch_decode(code->bytes + (address - ORIGIN), end - address, address, out);
}

static size_t read_code(void *context, uint64_t address, size_t size, uint8_t *out)
{
	const struct code *code = context;
	memcpy(out, code->bytes + (address - ORIGIN), size);
	return size;
}

static bool find_probe(void *context, uint64_t address, struct fragment *out)
{
	const struct code *code = context;
	if (out) {
		out->shape.probe = (code->choices >> 1 & 3) % 3;
		out->shape.uses_fp = code->choices & 8;
		out->shape.needs_return = out->shape.awaits_return = code->choices & 16;
		out->shape.needs_flags = code->choices & 32;
		out->shape.needs_goroutine = code->choices & 64;
	}
	return address == ORIGIN;
}

static void translate_with(struct code *code, struct path_table *paths)
{
	struct code_reader reader = { find_origin, read_code, decode, find_probe, NULL, code };
	struct insn insns[MAX_FRAGMENT_INSNS];
	struct fragment fragment;
	if (!arch_can_translate() ||
	    !fragment_form(reader, paths, ORIGIN, (struct fragment_route){ 0 }, &fragment, insns))
		return;
	fragment.shape.simulated_line = code->choices & 128 ? 32 : 0;
	SCOPED(free) uint8_t *copy = allocate(FRAGMENT_MAX_SIZE, 1);
	struct fragment_source source = { &fragment.shape, insns, fragment.piece->count, LOOKUP_SIZE, 4 * LOOKUP_SIZE };
	struct fragment_layout layout = arch_write_fragment(source, copy);
	REQUIRE(layout.size <= FRAGMENT_MAX_SIZE && layout.exit_count <= MAX_FRAGMENT_EXITS);
	for (size_t i = 0; i < layout.exit_count; i++)
		REQUIRE(layout.exits[i].path.length <= fragment.piece->count && layout.exits[i].link < layout.size);
	for (size_t offset = code->choices % 16; offset < layout.size; offset += 1 + layout.size / 4U)
		REQUIRE(arch_fragment_place(source, offset).path.length <= fragment.piece->count);
	REQUIRE(fragment_is_current(reader, &fragment));
}

static void translate(struct code *code)
{
	struct path_table paths;
	paths_init(&paths);
	translate_with(code, &paths);
	paths_release(&paths);
}

static void check_copy(struct error *err, const struct relocated *copy)
{
	if (refused(err))
		return;
	REQUIRE(copy->size && copy->size <= sizeof copy->code && copy->point_count <= COUNT_OF(copy->points));
	for (size_t i = 0; i < copy->point_count; i++)
		REQUIRE(copy->points[i].offset < copy->size);
}

static void examine(const struct insn *insn)
{
	struct insn again;
	struct relocated copy;
	// Its length depends on its own bytes alone, and on all of them.
	REQUIRE(arch_decode(insn->bytes, insn->size, insn->address, &again) && again.size == insn->size);
	REQUIRE(!arch_decode(insn->bytes, insn->size - 1U, insn->address, &again));
	check_copy(arch_relocate(insn, 2 * ORIGIN, &copy), &copy);
	check_copy(arch_relocate_evenly(insn, ORIGIN + arch.near_range / 2, &copy), &copy);
	arch_extra_work(insn, true);
	arch_is_landing_pad(insn);
	arch_can_fall_through(insn);
	arch_operand_address(insn);
	arch_may_store(insn);
	if (insn->flow == FLOW_BRANCH && arch_can_record_branch(insn))
		arch_recorded_branch_taken(insn, 0);
}

void fuzz_instructions(const uint8_t *data, size_t size)
{
	if (!size)
		return;
	struct code code = { data + 1, size - 1, *data };
	SCOPED(array_free) struct insn *insns = NULL;
	SCOPED(array_free) uint64_t *syscalls = NULL;
	SCOPED(free) struct jump_edge *edges = allocate(code.size + 1, sizeof *edges);
	struct insn insn;
	for (size_t at = 0; arch_decode(code.bytes + at, code.size - at, ORIGIN + at, &insn); at += insn.size) {
		REQUIRE(insn.size && insn.size <= LESSER(code.size - at, INSN_MAX_SIZE));
		examine(&insn);
		arrput(insns, insn);
		if (insn.flow == FLOW_INDIRECT_JUMP)
			arch_jump_kind(insns, arrlenu(insns));
		arch_site_shift(code.bytes + at, at, code.size - at);
	}
	arch_find_syscalls(code.bytes, code.size, ORIGIN, true, &syscalls);
	struct jump_scan scan = { .code = code.bytes, .size = code.size, .span = UINT32_MAX };
	REQUIRE(arch_find_long_jumps(scan, edges) <= code.size && arch_find_short_jumps(scan, edges) <= code.size);
	arch_plt_slot(code.bytes, code.size, ORIGIN);
	translate(&code);
}
