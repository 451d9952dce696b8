#include "region/loops.h"

#include "base/text.h"
#include "binary/inlines.h"
#include "region/body.h"

static bool *flags_of_rows(const struct body *host, const struct row *rows)
{
	bool *flags = body_flags(host);
	FOR_EACH(row, rows)
		if (body_index(host, row->address) >= 0)
			flags[body_index(host, row->address)] = true;
	return flags;
}

// In a copy that does not hold the start, which is code of some function that the loop calls.
static bool is_callee_code(struct binary *bin, uint64_t address, uint64_t start)
{
	struct inlined_function *functions = binary_inlined_functions(bin);
	FOR_EACH(function, functions)
		FOR_EACH(copy, function->copies)
			if (spans_hold(copy->spans, address) && !spans_hold(copy->spans, start))
				return true;
	return false;
}

static bool is_heading(struct binary *bin, const struct body *host, const bool *loop, const struct row *start)
{
	FOR_EACH(piece, host->pieces) {
		SCOPED(array_free) struct row *rows = binary_rows(bin, *piece);
		FOR_EACH(row, rows) {
			ptrdiff_t index = body_index(host, row->address);
			if (index >= 0 && loop[index] && row->is_statement && row->line && row->line < start->line &&
			    text_equal(row->file, start->file) && !is_callee_code(bin, row->address, start->address))
				return false;
		}
	}
	return true;
}

static void find_entries(struct binary *bin, const struct body *host, const struct row *start, const struct row *starts,
			 const struct row *ends, struct row **entries)
{
	SCOPED(free) bool *is_end = flags_of_rows(host, ends);
	SCOPED(free) bool *barred = flags_of_rows(host, starts);
	SCOPED(free) bool *loop = body_loop(host, (size_t)body_index(host, start->address), is_end);
	SCOPED(free) bool *closed = body_flags(host); // Where a frame can be without having the range open.
	SCOPED(array_free) size_t *next = NULL;
	size_t count = arrlenu(host->insns), first = (size_t)body_index(host, host->entry);
	if (!memchr(loop, true, count) || !is_heading(bin, host, loop, start))
		return;
	for (size_t i = 0; i < count; i++)
		barred[i] |= loop[i];
	for (size_t i = 0; i < count; i++)
		if ((i == first || is_end[i]) && !barred[i])
			body_reach(host, i, barred, closed);
	for (size_t i = 0; i < count; i++) {
		body_successors(host, i, &next);
		FOR_EACH(successor, next) {
			struct row entry = *start;
			entry.address = host->insns[*successor].address;
			if (closed[i] && loop[*successor] && !row_at(starts, entry.address))
				arrput(*entries, entry);
		}
	}
}

void add_loop_entries(struct binary *bin, struct row **starts, const struct row *ends)
{
	SCOPED(array_free) struct row *entries = NULL;
	struct body host = { 0 };
	FOR_EACH(start, *starts) {
		if (!spans_hold(host.pieces, start->address)) {
			body_release(&host);
			body_open(bin, start->address, &host);
		}
		if (body_index(&host, start->address) >= 0)
			find_entries(bin, &host, start, *starts, ends, &entries);
	}
	body_release(&host);
	FOR_EACH(entry, entries)
		if (!row_at(*starts, entry->address))
			INSERT(*starts, COUNT_UP_TO(*starts, entry->address), *entry);
}
