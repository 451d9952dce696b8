#include "binary/symbol_sizes.h"

#include "arch/arch.h"
#include "binary/frames.h"

// The end of the code that can be reached from the start of `room` without leaving it. An indirect jump may go
// anywhere.
static uint64_t end_of_flow(const uint8_t *code, struct span room)
{
	struct insn insn;
	uint64_t furthest = room.start;
	for (uint64_t at = room.start;
	     at < room.end && arch_decode(code + (at - room.start), room.end - at, at, &insn);) {
		at += insn.size;
		if ((insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH) && span_holds(room, insn.target))
			furthest = GREATER(furthest, insn.target);
		if (insn.flow == FLOW_INDIRECT_JUMP)
			break;
		if (furthest < at && (insn.flow == FLOW_JUMP || insn.flow == FLOW_RETURN || insn.flow == FLOW_HALT))
			return at;
	}
	return room.end;
}

static uint64_t code_section_end(Elf *elf, uint64_t address)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    address - header.sh_addr < header.sh_size)
			return address + LESSER(header.sh_size - (address - header.sh_addr), UINT64_MAX - address);
	return UINT64_MAX;
}

// What follows a function may be code whose names were stripped, so the next symbol is only a bound.
static uint64_t find_end(struct binary *bin, struct span room)
{
	struct span entry;
	size_t available;
	const uint8_t *code = binary_code(bin, room.start, &available);
	room.end = LESSER(room.end, room.start + available);
	room.end = LESSER(room.end, code_section_end(bin->elf, room.start));
	if (binary_frame_span(bin, room.start, &entry))
		return LESSER(room.end, entry.end);
	room.end = LESSER(room.end, binary_next_frame_start(bin, room.start));
	return end_of_flow(code, room);
}

static bool is_local_label(const struct symbol *symbol)
{
	return !symbol->is_typed && !symbol->is_global;
}

void symbols_find_sizes(struct binary *bin, struct symbol *symbols)
{
	struct span last = { 0 };
	size_t next = 0, count = arrlenu(symbols);
	FOR_EACH(symbol, symbols) {
		uint64_t start = symbol->span.start;
		if (symbol->span.end != start)
			continue;
		while (next < count && (symbols[next].span.start <= start || is_local_label(&symbols[next])))
			next++;
		if (!is_local_label(symbol) || !span_holds(last, start))
			last = (struct span){
				start, find_end(bin, (struct span){ start, next < count ? symbols[next].span.start
											: UINT64_MAX })
			};
		symbol->span.end = last.end;
	}
}
