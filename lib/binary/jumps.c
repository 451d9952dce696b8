#include "binary/jumps.h"

#include "arch/stub.h"
#include "binary/sections.h"

#include <unistd.h>

enum { CHUNK = 64 << 10, OVERLAP = 8 };

static struct span code_span(const struct binary *bin)
{
	struct span span = { UINT64_MAX, 0 };
	FOR_EACH(segment, bin->segments)
		if (segment->executable)
			span = (struct span){ LESSER(span.start, segment->span.start),
					      GREATER(span.end, segment->span.end) };
	return span;
}

// Read in pieces where possible: touching all of a huge library's mapping would add it to perforate's memory.
static void mark_segment(struct binary *bin, const struct segment *segment, struct span code)
{
	SCOPED(free) uint8_t *buffer = allocate(CHUNK + OVERLAP, 1);
	for (uint64_t at = 0; at < segment->span.end - segment->span.start; at += CHUNK) {
		size_t size = LESSER((size_t)(CHUNK + OVERLAP), segment->span.end - segment->span.start - at);
		bool was_read = pread(bin->fd, buffer, size, (off_t)(segment->offset + at)) == (ssize_t)size;
		arch_mark_far_targets(was_read ? buffer : bin->bytes + segment->offset + at, size,
				      segment->span.start + at, code.start, code.end - code.start, bin->jump_targets);
	}
}

bool binary_may_jump_to(struct binary *bin, uint64_t address)
{
	struct span code = code_span(bin);
	if (!span_holds(code, address))
		return false;
	if (code.end - code.start > UINT32_MAX) // Too wide for a table of bits.
		return true;
	if (!bin->jump_targets) {
		bin->jump_targets = allocate((code.end - code.start) / 8 + 1, 1);
		FOR_EACH(segment, bin->segments)
			if (segment->executable)
				mark_segment(bin, segment, code);
	}
	return bin->jump_targets[(address - code.start) / 8] >> (address - code.start) % 8 & 1;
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
