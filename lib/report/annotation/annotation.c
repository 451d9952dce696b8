#include "report/annotation/annotation.h"

#include "arch/arch.h"
#include "arch/disassembler.h"
#include "base/text.h"
#include "binary/binary.h"
#include "report/common/by_function.h"
#include "report/common/numbers.h"

enum { MOST_EXCERPTS = 10, MOST_HOT_BLOCKS = 5 };
static const double least_hot_share = 0.02; // Of what was asked for; the hottest block needs none.

static void find_hottest(struct annotation *annotation)
{
	SCOPED(array_free) double *costs = NULL;
	double sum = 0;
	FOR_EACH(excerpt, annotation->excerpts) {
		sum += excerpt->cost;
		FOR_EACH(block, excerpt->function->blocks) {
			double cost = block_slice_cost(annotation->request, block);
			size_t rank = arrlenu(costs);
			while (rank && costs[rank - 1] < cost)
				rank--;
			if (rank >= MOST_HOT_BLOCKS)
				continue;
			struct block_location place = { block_slice_of(annotation->request, block).address,
							excerpt->function, block };
			INSERT(costs, rank, cost);
			INSERT(annotation->hottest, rank, place);
			if (arrlen(costs) > MOST_HOT_BLOCKS) {
				(void)arrpop(costs);
				(void)arrpop(annotation->hottest);
			}
		}
	}
	while (arrlen(costs) > 1 && arrpop(costs) < least_hot_share * sum)
		(void)arrpop(annotation->hottest);
}

static int compare_calls(const void *left, const void *right)
{
	const struct call_edge *a = left, *b = right;
	return a->counts->inclusive != b->counts->inclusive ? ORDER(b->counts->inclusive, a->counts->inclusive)
							    : ORDER(a->other, b->other);
}

static void find_calls(struct annotation *annotation)
{
	const struct code_function *functions = annotation->region->functions;
	annotation->calls = allocate(arrlenu(functions), sizeof(void *));
	FOR_EACH(function, functions)
		FOR_EACH(caller, function->callers)
			arrput(annotation->calls[caller->function], ((struct call_edge){ function, caller }));
	for (size_t i = 0; i < arrlenu(functions); i++)
		SORT(annotation->calls[i], compare_calls);
}

// For a file without a build id.
static bool holds_same_code(const struct binary *bin, const struct code_function *function)
{
	FOR_EACH(block, function->blocks) {
		size_t available = 0, at = 0;
		const uint8_t *code = binary_code(bin, block->address, &available);
		FOR_EACH(instruction, block->instructions) {
			if (!code || at + instruction->size > available ||
			    memcmp(code + at, instruction->bytes, instruction->size) != 0)
				return false;
			at += instruction->size;
		}
	}
	return true;
}

// A file that cannot be opened is no news: profiles travel between machines.
static void check_file(struct annotation *annotation, const struct profile_file *file)
{
	SCOPED(binary_close) struct binary *bin = NULL;
	bool same = true;
	FOR_EACH(excerpt, annotation->excerpts) {
		if (!excerpt->function->file || !text_equal(excerpt->function->file, file->path))
			continue;
		if (!bin && failed(binary_open(file->path, file->path, "", &bin)))
			return;
		same = same && (file->build_id ? bin->build_id && text_equal(bin->build_id, file->build_id)
					       : holds_same_code(bin, excerpt->function));
	}
	if (same)
		return;
	SCOPED(free)
	char *proof = file->build_id ? text_format("its build id was %.12s, and is %.12s", file->build_id,
						   bin->build_id ? bin->build_id : "gone")
				     : text_copy("its code differs");
	arrput(annotation->warnings,
	       text_format(
		       "%s has changed since the run (%s); this is the code that ran, but the source may have moved on",
		       file->path, proof));
}

struct error *annotation_create(const struct profile *profile, struct annotation_request request,
				struct annotation **out)
{
	SCOPED(annotation_destroy) struct annotation *annotation = NEW(struct annotation);
	struct selection selection = { .profile = profile, .request = request };
	struct error *err = selection_make(&selection);
	*annotation = (struct annotation){ .profile = profile,
					   .request = request,
					   .region = selection.region,
					   .excerpts = selection.excerpts,
					   .warnings = selection.warnings };
	if (err)
		return err;
	FOR_EACH(function, annotation->region->functions) {
		FOR_EACH(block, function->blocks) {
			arrput(annotation->places, ((struct block_location){ block->address, function, block }));
			annotation->instructions += code_block_instructions(block);
			annotation->total +=
				block_slice_cost((struct annotation_request){ .event = request.event }, block);
		}
		for (size_t event = 0; event < SIM_EVENT_COUNT; event++)
			annotation->simulated[event] += function->simulated[event];
	}
	find_calls(annotation);
	SORT(annotation->places, compare_leading_u64);
	find_hottest(annotation);
	FOR_EACH(file, profile->files)
		check_file(annotation, file);
	const char *architecture = profile->architecture ? profile->architecture : arch.name;
	annotation->disassembler = disassembler_open(architecture);
	if (!annotation->disassembler)
		arrput(annotation->warnings,
		       text_format("instructions are shown as bytes: libcapstone is not installed, or cannot read %s",
				   architecture));
	*out = TAKE(annotation);
	return NULL;
}

void annotation_destroy(struct annotation *annotation)
{
	if (!annotation)
		return;
	disassembler_close(annotation->disassembler);
	for (size_t i = 0; annotation->calls && i < arrlenu(annotation->region->functions); i++)
		arrfree(annotation->calls[i]);
	free(annotation->calls);
	arrfree(annotation->excerpts);
	arrfree(annotation->hottest);
	arrfree(annotation->places);
	strings_free(annotation->warnings);
	free(annotation);
}

size_t excerpts_shown(const struct annotation *annotation, struct style style)
{
	return style.verbose ? arrlenu(annotation->excerpts)
			     : LESSER(arrlenu(annotation->excerpts), (size_t)MOST_EXCERPTS);
}

bool block_is_hot(const struct annotation *annotation, const struct code_block *block)
{
	FOR_EACH(place, annotation->hottest)
		if (place->block == block)
			return true;
	return false;
}

const struct block_location *target_of(const struct annotation *annotation, const struct code_function *function,
				       const struct code_block *block)
{
	const struct block_location *found = NULL;
	size_t count = code_block_has_target(block) ? COUNT_UP_TO(annotation->places, block->target) : 0;
	for (; count && annotation->places[count - 1].address == block->target; count--) {
		const struct block_location *place = &annotation->places[count - 1];
		const char *file = place->function->file;
		if (place->function == function)
			return place;
		if (file && function->file ? text_equal(file, function->file) : file == function->file)
			found = place;
	}
	return found;
}

char *place_name(const struct block_location *place)
{
	const struct code_function *function = place->function;
	SCOPED(free) char *name = abbreviated(function->name);
	if (place->address == function->address)
		return TAKE(name);
	if (place->address < function->address || code_function_is_nameless(function))
		return text_format("within %s", name);
	return text_format("%s+0x%jx", name, (uintmax_t)(place->address - function->address));
}

char *loop_words(const struct annotation *annotation, const struct flow_loop *loop)
{
	char *text =
		text_format("loop, %s%s: ", show_value(loop->instructions / annotation->instructions, "share").text,
			    annotation->request.event ? " of instructions" : "");
	double trips = loop->trips / fmax(loop->entries, 1);
	if (loop->entries > 0)
		text_append(&text, "%s %s, ", show_count(loop->entries).text, loop->entries == 1 ? "entry" : "entries");
	text_append(&text, "%s%s trip%s", loop->entries > 1 ? "mean " : "",
		    (trips == rint(trips) ? show_count(trips) : show_value(trips, "count")).text,
		    trips == 1 ? "" : "s");
	return text;
}

char *annotation_title(const struct annotation *annotation)
{
	const struct region_result *region = annotation->region;
	char *text = text_format("%s: %s instructions", region->name, show_count(annotation->instructions).text);
	if (region->calls > 0)
		text_append(&text, " in %s call%s", show_count(region->calls).text, region->calls == 1 ? "" : "s");
	text_append(&text, ", counted in software");
	if (annotation->request.event)
		text_append(&text, "; shares are of its %s %s", show_count(annotation->total).text,
			    code_event_names[annotation->request.event]);
	return text;
}
