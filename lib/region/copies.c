// Where an inlined copy begins and ends. DWARF says which instructions belong to it, its members. The optimiser moves
// other code in between them, and moves some of them away, so the copy is taken to be its hull: the members that can
// be reached from an entry, and the short runs of other instructions between them.
#include "region/copies.h"

#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/entries.h"
#include "binary/lines.h"

enum { LONGEST_GAP = 10 };

// Each array has a flag for every instruction of the host.
struct shape {
	const struct body *host;
	bool *member, *entry, *hull;
	bool *loop_head; // Of a loop of the host's own.
	bool mixed;
};

static bool is_call(const struct insn *insn)
{
	return insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL;
}

static bool leads_back_in(const struct shape *shape, size_t index, int budget)
{
	const struct insn *insn = &shape->host->insns[index];
	if (shape->entry[index] || shape->loop_head[index])
		return false;
	if (shape->member[index])
		return true;
	if (!budget || is_call(insn) || insn->flow == FLOW_INDIRECT_JUMP)
		return false;
	SCOPED(array_free) size_t *next = NULL;
	body_successors(shape->host, index, &next);
	FOR_EACH(successor, next)
		if (leads_back_in(shape, *successor, budget - !insn->padding))
			return true;
	return false;
}

static void find_hull(struct shape *shape)
{
	size_t count = arrlenu(shape->host->insns);
	SCOPED(array_free) size_t *pending = NULL;
	SCOPED(array_free) size_t *next = NULL;
	memcpy(shape->hull, shape->entry, count);
	FOR_EACH_FLAG(i, shape->host, shape->entry)
		arrput(pending, i);
	while (arrlen(pending)) {
		body_successors(shape->host, arrpop(pending), &next);
		FOR_EACH(successor, next) {
			if (!shape->hull[*successor] && leads_back_in(shape, *successor, LONGEST_GAP)) {
				shape->hull[*successor] = true;
				arrput(pending, *successor);
			}
		}
	}
}

static bool same_place(const struct row *row, const char *file, int line, int column)
{
	return row->line == line && row->column == column && file && text_equal(path_base(row->file), path_base(file));
}

static struct row *rows_of(struct binary *bin, const struct span *spans)
{
	struct row *all = NULL;
	FOR_EACH(span, spans) {
		SCOPED(array_free)
		struct row *rows = binary_rows(bin, (struct span){ span->start, GREATER(span->end, span->start + 1) });
		FOR_EACH(row, rows)
			arrput(all, *row);
	}
	return all;
}

static bool is_entry_of_another(const struct inlined_function *function, const struct inlined_copy *copy,
				uint64_t address)
{
	FOR_EACH(other, function->copies)
		if (other != copy && other->entry == address)
			return true;
	return false;
}

// gcc records one entry, but marks the function's heading in the line table wherever unrolling has repeated it.
static void find_marked_entries(struct binary *bin, struct shape *shape, const struct inlined_function *function,
				const struct inlined_copy *copy)
{
	SCOPED(array_free) struct row *rows = rows_of(bin, copy->spans);
	shape->entry[body_index(shape->host, copy->entry)] = true;
	FOR_EACH(row, rows) {
		ptrdiff_t index = body_index(shape->host, row->address);
		if (index >= 0 && row->is_statement && function->column && row->address != shape->host->entry &&
		    same_place(row, function->file, function->line, function->column) &&
		    !is_entry_of_another(function, copy, row->address))
			shape->entry[index] = true;
	}
	find_hull(shape);
}

// Marks the members that control can come to first. False if there are none.
static bool mark_first_members(struct shape *shape)
{
	const struct body *host = shape->host;
	size_t start = (size_t)body_index(host, host->entry);
	SCOPED(free) bool *before = body_flags(host);
	SCOPED(array_free) size_t *next = NULL;
	memset(shape->entry, 0, arrlenu(host->insns));
	bool any = shape->entry[start] = shape->member[start];
	if (!any)
		body_reach(host, start, shape->member, before);
	FOR_EACH_FLAG(i, host, before) {
		body_successors(host, i, &next);
		FOR_EACH(successor, next)
			any |= shape->entry[*successor] = shape->member[*successor];
	}
	return any;
}

// An unrolled loop repeats the copy, and then its first source position comes again after another's code.
static void add_repeated_entries(struct binary *bin, struct shape *shape, const struct inlined_copy *copy)
{
	SCOPED(array_free) struct row *rows = rows_of(bin, copy->spans);
	const struct row *first = NULL;
	FOR_EACH(row, rows)
		if (!first && row->line && body_index(shape->host, row->address) >= 0 &&
		    shape->entry[body_index(shape->host, row->address)])
			first = row;
	FOR_EACH(row, rows) {
		ptrdiff_t index = body_index(shape->host, row->address);
		if (!first || index < 0 || shape->entry[index] ||
		    !same_place(row, first->file, first->line, first->column))
			continue;
		shape->mixed = true;
		shape->entry[index] = !shape->hull[index] && shape->member[index];
		if (shape->entry[index])
			find_hull(shape);
	}
}

// A compiler lays out a loop with its closing branch last.
static void mark_loops_by_direction(struct shape *shape)
{
	const struct body *host = shape->host;
	for (size_t i = 0; i < arrlenu(host->insns); i++) {
		const struct insn *insn = &host->insns[i];
		if (!shape->member[i] && insn->flow == FLOW_BRANCH && insn->target <= insn->address &&
		    body_index(host, insn->target) >= 0)
			shape->loop_head[body_index(host, insn->target)] = true;
	}
}

// BOLT orders blocks by how often they ran, so loops are found as the back edges of a depth-first search.
static void mark_loops_by_search(struct shape *shape)
{
	const struct body *host = shape->host;
	SCOPED(free) bool *seen = body_flags(host);
	SCOPED(free) bool *on_path = body_flags(host);
	SCOPED(array_free) size_t *path = NULL;
	SCOPED(array_free) size_t *next = NULL;
	arrput(path, (size_t)body_index(host, host->entry));
	while (arrlen(path)) {
		size_t from = arrlast(path), depth = arrlenu(path);
		seen[from] = on_path[from] = true;
		body_successors(host, from, &next);
		FOR_EACH(successor, next) {
			shape->loop_head[*successor] |= on_path[*successor] && !shape->member[from];
			if (!seen[*successor] && arrlenu(path) == depth)
				arrput(path, *successor);
		}
		if (arrlenu(path) == depth)
			on_path[arrpop(path)] = false;
	}
}

static size_t count_members(const struct shape *shape, const bool *among)
{
	size_t members = 0;
	for (size_t i = 0; i < arrlenu(shape->host->insns); i++)
		members += shape->member[i] && among[i];
	return members;
}

// clang records no entry. The first members may have been hoisted out of a loop, and then lead to few of the others.
static void infer_entries(struct binary *bin, struct shape *shape, const struct inlined_copy *copy)
{
	const struct body *host = shape->host;
	size_t count = arrlenu(host->insns);
	if (binary_was_bolted(bin))
		mark_loops_by_search(shape);
	else
		mark_loops_by_direction(shape);
	while (mark_first_members(shape)) {
		find_hull(shape);
		size_t first_entries = count_members(shape, shape->entry), first = count_members(shape, shape->hull);
		SCOPED(free) bool *first_hull = memcpy(body_flags(host), shape->hull, count);
		add_repeated_entries(bin, shape, copy);
		size_t repeats = count_members(shape, shape->entry) - first_entries;
		size_t covered = count_members(shape, shape->hull);
		// What seemed to be repeats of the first members are far longer than they, and so are the copy itself.
		if (repeats && first * 4 * repeats < covered - first)
			memcpy(shape->hull, first_hull, count);
		else if (covered * 3 >= count_members(shape, shape->member))
			return;
		shape->mixed = true;
		for (size_t i = 0; i < count; i++)
			shape->member[i] &= !shape->hull[i];
	}
}

// clang gives no line to instructions that it has merged, such as the test of a loop.
static bool is_unowned(struct binary *bin, const struct insn *insn)
{
	struct row row;
	return insn->padding || (!is_call(insn) && binary_row_at(bin, insn->address, &row) && !row.line);
}

// A loop through an entry that has nothing but members and unowned instructions is the copy's own.
static void adopt_own_loops(struct binary *bin, struct shape *shape)
{
	const struct body *host = shape->host;
	size_t count = arrlenu(host->insns);
	SCOPED(free) bool *barred = body_flags(host);
	SCOPED(array_free) size_t *pending = NULL;
	SCOPED(array_free) size_t *next = NULL;
	memset(barred, true, count);
	FOR_EACH_FLAG(i, host, shape->hull) {
		barred[i] = !shape->member[i];
		if (!barred[i])
			arrput(pending, i);
	}
	while (arrlen(pending)) {
		body_successors(host, arrpop(pending), &next);
		FOR_EACH(successor, next) {
			if (barred[*successor] && is_unowned(bin, &host->insns[*successor])) {
				barred[*successor] = false;
				arrput(pending, *successor);
			}
		}
	}
	FOR_EACH_FLAG(i, host, shape->entry)
		barred[i] = true;
	FOR_EACH_FLAG(entry, host, shape->entry) {
		SCOPED(free) bool *loop = body_loop(host, entry, barred);
		FOR_EACH_FLAG(i, host, loop)
			shape->hull[i] = shape->member[i] = true;
	}
}

// Whether the copy's own code loops back to this entry, so that coming there again is no new call.
static bool heads_own_loop(const struct shape *shape, size_t entry)
{
	const struct body *host = shape->host;
	SCOPED(free) bool *barred = body_flags(host);
	SCOPED(free) bool *reached = body_flags(host);
	SCOPED(free) bool *reached_alone = body_flags(host); // With none of the host's code on the way.
	memset(barred, true, arrlenu(host->insns));
	FOR_EACH_FLAG(i, host, shape->hull)
		barred[i] = shape->entry[i];
	body_reach(host, entry, barred, reached);
	FOR_EACH_FLAG(i, host, shape->hull)
		barred[i] |= !shape->member[i];
	body_reach(host, entry, barred, reached_alone);
	FOR_EACH_FLAG(i, host, reached) {
		const struct insn *insn = &host->insns[i];
		bool jumps = insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP;
		if (shape->member[i] && jumps && insn->target == host->insns[entry].address)
			return true;
		if (reached_alone[i] && i + 1 == entry && insn->flow != FLOW_JUMP && insn->flow != FLOW_RETURN)
			return true;
	}
	return false;
}

static void add_site(struct site_builder builder, uint64_t address, struct action action)
{
	struct frame_rule frame = binary_frame_rule(builder.plan->binary, address);
	action.thread_bound = !frame.known;
	builder_add(builder, address, frame, action);
}

// Statements of the host and of the copy may share the address of an entry, and each may change the parameters.
static int64_t entry_view(struct binary *bin, const struct inlined_function *function, const struct inlined_copy *copy,
			  uint64_t address)
{
	Dwarf_Die die = copy->die;
	if (address == copy->entry && dwarf_hasattr(&die, DW_AT_GNU_entry_view))
		return (int64_t)entry_number(&die, DW_AT_GNU_entry_view, 0);
	SCOPED(array_free) struct row *rows = binary_rows(bin, (struct span){ address, address + 1 });
	FOR_EACH(row, rows)
		if (row->is_statement && same_place(row, function->file, function->line, function->column))
			return row - rows;
	return FIRST_VIEW;
}

static void add_sites(struct site_builder builder, const struct inlined_function *function, struct shape *shape,
		      struct action action)
{
	const struct body *host = shape->host;
	struct binary *bin = builder.plan->binary;
	SCOPED(array_free) size_t *next = NULL;
	SCOPED(free) bool *closes = body_flags(host);
	adopt_own_loops(bin, shape);
	FOR_EACH_FLAG(i, host, shape->member)
		shape->mixed |= !shape->hull[i] && !host->insns[i].padding;
	FOR_EACH_FLAG(i, host, shape->hull) {
		shape->mixed |= !shape->member[i] && !host->insns[i].padding;
		body_successors(host, i, &next);
		FOR_EACH(successor, next)
			closes[*successor] |= !shape->hull[*successor] || shape->entry[*successor];
	}
	FOR_EACH_FLAG(i, host, closes) {
		if (shape->entry[i] && heads_own_loop(shape, i)) {
			closes[i] = false;
			shape->mixed = true; // The loop may as well be the host's, with its test merged into the copy.
		}
	}
	action.awaits_return = sites_for_returns(builder, host, shape->hull);
	action.approximate = shape->mixed;
	action.kind = ACTION_CLOSE;
	FOR_EACH_FLAG(i, host, closes)
		add_site(builder, host->insns[i].address, action);
	action.kind = ACTION_OPEN;
	FOR_EACH_FLAG(i, host, shape->entry) {
		if (builder.set->values)
			builder.opening.view = entry_view(bin, function, builder.opening.copy, host->insns[i].address);
		add_site(builder, host->insns[i].address, action);
	}
}

void sites_for_copy(struct site_builder builder, const struct inlined_function *function,
		    const struct inlined_copy *copy, struct body *host)
{
	struct binary *bin = builder.plan->binary;
	uint64_t inside = copy->spans[0].start;
	builder.opening = (struct opening){ .kind = OPENING_COPY, .copy = copy };
	if (!spans_hold(host->pieces, inside)) {
		body_release(host);
		body_open(bin, inside, host);
	}
	struct shape shape = { host, body_flags(host), body_flags(host), body_flags(host), body_flags(host), false };
	FOR_EACH(span, copy->spans) {
		size_t i = span->start ? COUNT_UP_TO(host->insns, span->start - 1) : 0;
		for (; i < arrlenu(host->insns) && host->insns[i].address < span->end; i++)
			shape.member[i] = true;
	}
	if (body_index(host, copy->entry) >= 0)
		find_marked_entries(bin, &shape, function, copy);
	else if (body_index(host, host->entry) >= 0)
		infer_entries(bin, &shape, copy);
	if (memchr(shape.entry, true, arrlenu(host->insns)))
		add_sites(builder, function, &shape,
			  (struct action){
				  .scope = builder_scope(builder, SCOPE_COPY, inside ^ copy->entry << 32, copy->depth),
				  .depth = (uint16_t)copy->depth,
				  .variant = name_variant(&function->name),
				  .is_inlined = true });
	else
		builder.set->regions[builder.region].copies_missed++;
	free(shape.member);
	free(shape.entry);
	free(shape.hull);
	free(shape.loop_head);
}
