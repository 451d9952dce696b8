#include "region/ranges.h"

#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/inlines.h"
#include "binary/symbols.h"
#include "binary/units.h"
#include "region/explain.h"
#include "region/functions.h"
#include "region/loops.h"

#include <inttypes.h>

enum { DEPTH_OF_RANGES = 1000 }; // Inside any inlined copy that begins at the same address.

// Only the addresses and orders of the rows matter.
struct range {
	struct row *starts, *ends; // arrays
	uint32_t scope;
	bool thread_bound, is_approximate;
};

// Whether the compiler has dealt the instructions of the two lines out in turn: start, end, start, with no jump
// between.
static bool is_interleaved(const struct body *host, const struct range *range)
{
	int seen = 0;
	FOR_EACH(insn, host->insns) {
		if (row_at(seen == 1 ? range->ends : range->starts, insn->address) && ++seen == 3)
			return true;
		if (insn->flow != FLOW_NEXT)
			seen = 0;
	}
	return false;
}

// The innermost inlined copy that holds both a start and an end: leaving it is a return for the range.
static const struct inlined_copy *enclosing_copy(struct binary *bin, const struct range *range, const struct row *start)
{
	const struct inlined_copy *found = NULL;
	struct inlined_function *functions = start->file ? binary_inlined_functions(bin) : NULL;
	FOR_EACH(function, functions) {
		if (!function->file || function->line > start->line ||
		    !text_equal(path_base(function->file), path_base(start->file)))
			continue;
		FOR_EACH(copy, function->copies) {
			if (!spans_hold(copy->spans, start->address) || (found && found->depth > copy->depth))
				continue;
			FOR_EACH(end, range->ends)
				if (end->line >= function->line && spans_hold(copy->spans, end->address))
					found = copy;
		}
	}
	return found;
}

// Adds to `stops` the instructions outside `copy` from which control comes to no end before it starts again.
static void stop_where_copy_returns(const struct body *host, const struct range *range, const struct inlined_copy *copy,
				    bool *stops)
{
	size_t count = arrlenu(host->insns);
	SCOPED(free) bool *ends_ahead = body_flags(host);
	SCOPED(array_free) size_t *next = NULL;
	for (bool changed = true; changed;) {
		changed = false;
		for (size_t i = count; i--;) {
			uint64_t address = host->insns[i].address;
			bool inside = spans_hold(copy->spans, address), ahead = inside && row_at(range->ends, address);
			if (ends_ahead[i] || (!ahead && row_at(range->starts, address)))
				continue;
			body_successors(host, i, &next);
			FOR_EACH(successor, next)
				ahead |= ends_ahead[*successor];
			changed |= ends_ahead[i] = ahead;
		}
	}
	for (size_t i = 0; i < count; i++)
		stops[i] |= !ends_ahead[i] && !spans_hold(copy->spans, host->insns[i].address);
}

static void add_close(struct site_builder builder, const struct range *range, uint64_t address)
{
	const struct row *start = row_at(range->starts, address), *end = row_at(range->ends, address);
	struct action close = { .kind = start && end && start->order < end->order ? ACTION_CLOSE_LATE : ACTION_CLOSE,
				.scope = range->scope,
				.thread_bound = range->thread_bound };
	builder_add(builder, address, binary_frame_rule(builder.plan->binary, address), close);
}

// Returns whether the return address must be watched.
static bool add_frame_exits(struct site_builder builder, const struct range *range, const struct body *host,
			    const struct row *start)
{
	SCOPED(free) bool *stops = body_flags(host);
	SCOPED(free) bool *reached = body_flags(host);
	SCOPED(array_free) size_t *next = NULL;
	const struct inlined_copy *copy = enclosing_copy(builder.plan->binary, range, start);
	if (body_index(host, start->address) < 0)
		return true;
	FOR_EACH(end, range->ends)
		if (body_index(host, end->address) >= 0)
			stops[body_index(host, end->address)] = true;
	if (copy)
		stop_where_copy_returns(host, range, copy, stops);
	body_reach(host, (size_t)body_index(host, start->address), stops, reached);
	for (size_t i = 0; copy && i < arrlenu(host->insns); i++) {
		body_successors(host, i, &next);
		FOR_EACH(successor, next)
			if (reached[i] && stops[*successor])
				add_close(builder, range, host->insns[*successor].address);
	}
	return sites_for_returns(builder, host, reached);
}

static void add_range(struct site_builder builder, struct range *range)
{
	struct binary *bin = builder.plan->binary;
	struct body host = { 0 };
	builder.opening.kind = OPENING_RANGE;
	range->scope =
		builder_scope(builder, SCOPE_RANGE, range->starts->address, range->ends ? range->ends->address : 0);
	FOR_EACH(start, range->starts)
		range->thread_bound |= !binary_frame_rule(bin, start->address).known;
	FOR_EACH(start, range->starts) {
		if (!spans_hold(host.pieces, start->address)) {
			body_release(&host);
			body_open(bin, start->address, &host);
		}
		struct action open = { .kind = ACTION_OPEN,
				       .scope = range->scope,
				       .depth = DEPTH_OF_RANGES,
				       .thread_bound = range->thread_bound,
				       .approximate = range->is_approximate || is_interleaved(&host, range) };
		if (!range->thread_bound)
			open.awaits_return = add_frame_exits(builder, range, &host, start);
		builder.opening.start = start;
		builder.opening.view = start->file && builder.set->values ? binary_view_of(bin, start) : LAST_VIEW;
		builder_add(builder, start->address, binary_frame_rule(bin, start->address), open);
	}
	FOR_EACH(end, range->ends)
		add_close(builder, range, end->address);
	body_release(&host);
}

static bool share_a_function(struct binary *bin, const struct range *range)
{
	bool shared = false;
	struct body host = { 0 };
	FOR_EACH(start, range->starts) {
		if (shared || spans_hold(host.pieces, start->address))
			continue;
		body_release(&host);
		body_open(bin, start->address, &host);
		FOR_EACH(end, range->ends)
			shared |= spans_hold(host.pieces, end->address);
	}
	body_release(&host);
	return shared;
}

static struct error *no_code(const struct binary *bin, const struct spec *spec, struct source_line place,
			     const struct line_search *search)
{
	struct error *err = error_new("cannot resolve '%s': %s:%d has no code", spec->text, place.file, place.line);
	const char *caveat =
		binary_was_bolted(bin) ? "; BOLT may have mixed up the files, unless gcc had -gdwarf-4" : "";
	if (search->before && search->after)
		return error_hint(err, "the nearest lines that have are %d and %d%s", search->before, search->after,
				  caveat);
	if (search->before || search->after)
		return error_hint(err, "the nearest line that has is %d%s", search->before + search->after, caveat);
	return error_hint(err, "no line of that file has; name one of its functions instead");
}

// A line table that cannot be read may have more copies of the lines. The entries tell where a copy returns.
static void note_debug_problems(struct site_builder builder, const struct range *range, const char *of_lines)
{
	struct region *region = &builder.set->regions[builder.region];
	note_debug_problem(&region->debug_problem, of_lines);
	FOR_EACH(start, range->starts) {
		note_debug_problem(&region->debug_problem,
				   binary_debug_problem_at(builder.plan->binary, UNIT_ENTRIES, start->address));
		region->may_be_in_header |= !text_ends(start->file, ".c");
	}
}

void resolve_lines(struct region_set *set, struct site_plan *plan, struct request *request)
{
	const struct spec *spec = &request->spec;
	struct line_search from = binary_find_line(plan->binary, spec->from.file, spec->from.line);
	const char *problem = binary_debug_problem(plan->binary, UNIT_LINES);
	note_debug_problem(&request->debug_problem, problem);
	if (!from.file_found)
		return;
	struct line_search to = binary_find_line(plan->binary, spec->to.file, spec->to.line);
	struct range range = { .starts = from.statements,
			       .ends = to.statements,
			       .is_approximate = from.is_approximate || to.is_approximate };
	if (problem && (!range.starts || !range.ends)) {
		request_fails(request, explain_unreadable(spec, problem));
	} else if (!range.starts) {
		request_fails(request, no_code(plan->binary, spec, spec->from, &from));
	} else if (!to.file_found) {
		request_fails(request,
			      error_hint(error_new("cannot resolve '%s': %s has code from %s, but none from %s",
						   spec->text, plan->binary->path, spec->from.file, spec->to.file),
					 "both ends of a range must be in one program or library"));
	} else if (!range.ends) {
		request_fails(request, no_code(plan->binary, spec, spec->to, &to));
	} else {
		struct site_builder builder = { .set = set,
						.plan = plan,
						.region = region_named(set, request, spec->name) };
		range.thread_bound = !share_a_function(plan->binary, &range);
		if (!range.thread_bound)
			add_loop_entries(plan->binary, &range.starts, range.ends);
		add_range(builder, &range);
		builder_note_location(builder, 0);
		note_debug_problems(builder, &range, problem);
		request->found = true;
	}
	arrfree(range.starts);
	arrfree(range.ends);
}

static struct error *outside_code(const struct binary *bin, uint64_t address)
{
	SCOPED(free) char *spans = NULL;
	FOR_EACH(segment, bin->segments)
		if (segment->executable)
			text_append(&spans, "%s0x%" PRIx64 "-0x%" PRIx64, spans ? ", " : "", segment->span.start,
				    segment->span.end);
	return error_hint(error_new("0x%" PRIx64 " is outside the code of %s", address, bin->path),
			  "its code is at %s, as objdump -d prints it; for another file, add @FILE",
			  spans ? spans : "no address");
}

// A trap in the middle of an instruction, or in data, would change what the program does.
static struct error *open_function_around(struct binary *bin, uint64_t address, bool at_instruction, struct body *out)
{
	size_t available;
	if (!binary_code(bin, address, &available))
		return outside_code(bin, address);
	if (!body_open(bin, address, out))
		return error_hint(error_new("0x%" PRIx64
					    " is in no function of %s that symbols or unwind tables describe",
					    address, bin->path),
				  "choose an address inside a function; objdump -d shows them");
	if (!at_instruction || body_index(out, address) >= 0)
		return NULL;
	size_t count = COUNT_UP_TO(out->insns, address);
	const struct insn *insn = count ? &out->insns[count - 1] : NULL;
	if (!insn || address >= insn->address + insn->size)
		return error_hint(error_new("the code before 0x%" PRIx64 " cannot be decoded", address),
				  "name the whole function instead: -r 0x%" PRIx64, address);
	SCOPED(free) char *text = arch_describe(insn);
	return error_hint(error_new("0x%" PRIx64 " is inside the instruction '%s'", address, text),
			  "instructions start at 0x%" PRIx64 " and 0x%" PRIx64, insn->address,
			  insn->address + insn->size);
}

// A global label begins a symbol of its own, though the frame is still that of the function around it.
static bool share_a_frame(struct binary *bin, uint64_t start, uint64_t end)
{
	struct span frame;
	const struct symbol *first = binary_symbol_around(bin, start), *last = binary_symbol_around(bin, end);
	return ((first && !first->is_typed) || (last && !last->is_typed)) && binary_frame_span(bin, start, &frame) &&
	       span_holds(frame, end);
}

static struct error *add_addresses(struct region_set *set, struct site_plan *plan, struct request *request,
				   struct body *first, struct body *last)
{
	const struct spec *spec = &request->spec;
	TRY(open_function_around(plan->binary, spec->start, spec->kind == SPEC_ADDRESSES, first));
	bool in_one_frame = share_a_frame(plan->binary, spec->start, spec->end);
	bool to_the_end = !in_one_frame && first->pieces && spec->end == first->pieces->end &&
			  binary_frame_rule(plan->binary, spec->start).known;
	if (spec->kind == SPEC_ADDRESSES && !to_the_end)
		TRY(open_function_around(plan->binary, spec->end, true, last));
	struct site_builder builder = { .set = set, .plan = plan, .region = region_named(set, request, spec->name) };
	if (spec->kind == SPEC_ADDRESS) {
		sites_for_function(builder, first->entry, false);
		builder_note_location(builder, first->entry);
		return NULL;
	}
	struct range range = { .thread_bound = !to_the_end && !in_one_frame && first->entry != last->entry };
	arrput(range.starts, (struct row){ .address = spec->start });
	if (!to_the_end)
		arrput(range.ends, (struct row){ .address = spec->end });
	add_range(builder, &range);
	builder_note_location(builder, spec->start);
	arrfree(range.starts);
	arrfree(range.ends);
	return NULL;
}

void resolve_addresses(struct region_set *set, struct site_plan *plan, struct request *request)
{
	struct body first = { 0 }, last = { 0 };
	struct error *err = add_addresses(set, plan, request, &first, &last);
	if (err)
		request_fails(request, error_context(err, "cannot resolve '%s'", request->spec.text));
	request->found |= !err;
	body_release(&first);
	body_release(&last);
}
