#include "binary/jumps.h"

#include "arch/arch.h"
#include "arch/jumps.h"
#include "binary/sections.h"
#include "binary/symbols.h"

#include <unistd.h>

enum { CHUNK = 16 << 10, OVERLAP = 8, BUCKET = 64 };

struct listed_jump {
	struct jump_edge edge;
	uint32_t next; // In its bucket, plus 1; or 0.
};

// Of long jumps. Most questions are answered by the bits, so the larger list is only made once one is found set.
struct jump_index {
	struct span code;	   // Its start is the origin of the edges.
	uint8_t *is_target;	   // A bit for each byte.
	uint32_t *buckets;	   // For every BUCKET bytes of targets, the index of a jump plus 1; or 0.
	struct listed_jump *jumps; // array
};

static void widen(struct span *span, struct span part)
{
	*span = (struct span){ LESSER(span->start, part.start), GREATER(span->end, part.end) };
}

// An executable segment may hold as much data as code, which sections tell apart.
static struct span code_span(const struct binary *bin)
{
	struct span segments = { UINT64_MAX, 0 }, sections = segments;
	GElf_Shdr header;
	FOR_EACH(segment, bin->segments)
		if (segment->executable)
			widen(&segments, segment->span);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(bin->elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			widen(&sections, (struct span){ header.sh_addr, header.sh_addr + header.sh_size });
	bool is_plausible =
		sections.start < sections.end && sections.start >= segments.start && sections.end <= segments.end;
	return is_plausible ? sections : segments;
}

static void mark_targets(struct jump_index *table, const struct jump_edge *edges, size_t count)
{
	for (size_t i = 0; i < count; i++)
		table->is_target[edges[i].target / 8] |= (uint8_t)(1U << edges[i].target % 8);
}

static void list_jumps(struct jump_index *table, const struct jump_edge *edges, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t *bucket = &table->buckets[edges[i].target / BUCKET];
		arrput(table->jumps, ((struct listed_jump){ edges[i], *bucket }));
		*bucket = (uint32_t)arrlenu(table->jumps);
	}
}

// Read in pieces where possible: touching all of a huge library's mapping would add it to perforate's memory.
static void scan_code(struct binary *bin, void (*take)(struct jump_index *, const struct jump_edge *, size_t))
{
	struct span code = bin->jumps->code;
	uint8_t buffer[CHUNK + OVERLAP];
	SCOPED(free) struct jump_edge *edges = reallocate(NULL, sizeof buffer * sizeof *edges);
	FOR_EACH(segment, bin->segments) {
		uint64_t end = segment->executable ? LESSER(segment->span.end, code.end) : 0;
		for (uint64_t at = GREATER(segment->span.start, code.start); at < end; at += LESSER(end - at, CHUNK)) {
			size_t size = LESSER(sizeof buffer, end - at),
			       offset = segment->offset + (at - segment->span.start);
			bool was_read = pread(bin->fd, buffer, size, (off_t)offset) == (ssize_t)size;
			struct jump_scan scan = { was_read ? buffer : bin->bytes + offset, size,
						  (uint32_t)(at - code.start), 0, (uint32_t)(code.end - code.start) };
			take(bin->jumps, edges, arch_find_long_jumps(scan, edges));
		}
	}
}

static void release_jump_index(struct binary *bin)
{
	struct jump_index *table = TAKE(bin->jumps);
	free(table->is_target);
	free(table->buckets);
	arrfree(table->jumps);
	free(table);
}

// Decodes the function around the bytes that look like a jump. They are one, unless it proves that they are not.
static bool is_real(struct binary *bin, uint64_t source, uint64_t target)
{
	struct span function;
	struct insn insn;
	size_t available;
	const uint8_t *code =
		binary_function_around(bin, source, &function) ? binary_code(bin, function.start, &available) : NULL;
	if (!code)
		return true;
	size_t size = LESSER(available, function.end - function.start);
	for (size_t at = 0; at < size; at += insn.size)
		if (!arch_decode(code + at, size - at, function.start + at, &insn) || insn.target == target)
			return true;
	return false;
}

static bool counts(struct binary *bin, struct jump_edge edge, const struct span *ignored)
{
	uint64_t origin = bin->jumps->code.start;
	return !spans_hold(ignored, origin + edge.source) && is_real(bin, origin + edge.source, origin + edge.target);
}

static bool has_long_jump(struct binary *bin, uint32_t target, const struct span *ignored)
{
	struct jump_index *table = bin->jumps;
	size_t size = table->code.end - table->code.start;
	if (!table->is_target) {
		table->is_target = allocate(size / 8 + 1, 1);
		scan_code(bin, mark_targets);
	}
	if (!(table->is_target[target / 8] >> target % 8 & 1))
		return false;
	if (!table->buckets) {
		table->buckets = allocate(size / BUCKET + 1, sizeof *table->buckets);
		scan_code(bin, list_jumps);
	}
	for (uint32_t at = table->buckets[target / BUCKET]; at; at = table->jumps[at - 1].next)
		if (table->jumps[at - 1].edge.target == target && counts(bin, table->jumps[at - 1].edge, ignored))
			return true;
	return false;
}

static bool has_short_jump(struct binary *bin, struct span targets, const struct span *ignored)
{
	enum { REACH = SHORT_JUMP_REACH + SHORT_JUMP_SIZE };
	struct span near = { targets.start - LESSER(targets.start, (uint64_t)REACH), targets.end + REACH };
	uint64_t origin = bin->jumps->code.start;
	FOR_EACH(span, ignored) {
		near.start = span_holds(*span, near.start) ? span->end : near.start;
		near.end = span_holds(*span, near.end - 1) ? span->start + 1 : near.end;
	}
	FOR_EACH(segment, bin->segments) {
		uint64_t start = GREATER(near.start, segment->span.start), end = LESSER(near.end, segment->span.end);
		if (!segment->executable || start >= end)
			continue;
		SCOPED(free) struct jump_edge *edges = reallocate(NULL, (end - start) * sizeof *edges);
		struct jump_scan scan = { bin->bytes + segment->offset + (start - segment->span.start), end - start,
					  (uint32_t)(start - origin), (uint32_t)(targets.start - origin),
					  (uint32_t)(targets.end - targets.start) };
		for (size_t i = arch_find_short_jumps(scan, edges); i--;)
			if (counts(bin, edges[i], ignored))
				return true;
	}
	return false;
}

bool binary_may_jump_into(struct binary *bin, struct span targets, const struct span *ignored)
{
	if (!bin->jumps) {
		bin->jumps = NEW(struct jump_index);
		bin->jumps->code = code_span(bin);
		arrput(bin->releases, release_jump_index);
	}
	struct span code = bin->jumps->code;
	// Nothing is known beyond what the table can hold.
	if (targets.start < code.start || targets.end > code.end || code.end - code.start > UINT32_MAX)
		return true;
	if (has_short_jump(bin, targets, ignored))
		return true;
	for (uint64_t at = targets.start; at < targets.end; at++)
		if (has_long_jump(bin, (uint32_t)(at - code.start), ignored))
			return true;
	return false;
}

bool binary_is_linker_slot(const struct binary *bin, uint64_t address)
{
	static const char *const names[] = { ".got", ".got.plt" };
	GElf_Shdr header = { 0 };
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (elf_section_named(bin->elf, names[i], &header) && address - header.sh_addr < header.sh_size)
			return true;
	return false;
}
