#include "report/annotation/callgrind.h"

#include "base/text.h"
#include "report/common/by_function.h"

#define UNKNOWN "???"

enum name_kind { NAME_OBJECT, NAME_FILE, NAME_FUNCTION, NAME_KIND_COUNT };

// Those of the simulation have perforate's names, as none means just what one of Callgrind's does.
static const char *const columns[CODE_EVENT_COUNT] = {
	"Ir",		"Branches",	"RepSteps",    "SimLoads",	  "SimStores",
	"SimL1iMisses", "SimL1dMisses", "SimLlMisses", "SimBranchMisses", "SimCycles",
};

struct writer {
	const struct annotation *annotation;
	FILE *stream;
	struct {
		char *key;
		bool value;
	} * names[NAME_KIND_COUNT]; // maps
	const char *file;	    // The one that lines are now in.
	enum code_event event_count;
	double totals[CODE_EVENT_COUNT];
};

// A name is spelled once, and then goes by its number. That also keeps one that starts with "(1)" from being misread.
static void write_name(struct writer *writer, const char *key, enum name_kind kind, const char *name)
{
	ptrdiff_t known = shgeti(writer->names[kind], (char *)name);
	SCOPED(free) char *printable = known < 0 ? text_printable(*name ? name : UNKNOWN) : NULL;
	if (known < 0)
		known = shputi(writer->names[kind], (char *)name, true);
	fprintf(writer->stream, "%s=(%td)%s%s\n", key, known + 1, printable ? " " : "", printable ? printable : "");
}

static const char *home_file(const struct code_function *function)
{
	FOR_EACH(block, function->blocks)
		FOR_EACH(instruction, block->instructions)
			if (instruction->line && block->address >= function->address)
				return function->sources[instruction->source];
	return UNKNOWN;
}

static void write_jump(struct writer *writer, const struct code_function *function, const struct code_block *block,
		       uint64_t address)
{
	const struct block_location *target = target_of(writer->annotation, function, block);
	if (!target || (block->end != BLOCK_JUMPS && !(block->taken > 0)))
		return;
	const struct code_instruction *landing = target->block->instructions;
	const char *file = landing->line ? target->function->sources[landing->source] : writer->file;
	if (!text_equal(file, writer->file))
		write_name(writer, "jfi", NAME_FILE, file);
	if (target->function != function)
		write_name(writer, "jfn", NAME_FUNCTION, target->function->name);
	if (block->end == BLOCK_JUMPS)
		fprintf(writer->stream, "jump=%.0f", block->count);
	else
		fprintf(writer->stream, "jcnd=%.0f/%.0f", block->taken, block->count);
	fprintf(writer->stream, " 0x%jx %u\n0x%jx %u\n", (uintmax_t)block->target, landing->line, (uintmax_t)address,
		arrlast(block->instructions).line);
}

static void enter_file(struct writer *writer, const char *file, const char *home)
{
	if (file != writer->file)
		write_name(writer, file == home ? "fe" : "fi", NAME_FILE, file);
	writer->file = file;
}

static void write_costs(struct writer *writer, const struct code_block *block, const struct code_instruction *at)
{
	enum code_event end = writer->event_count;
	while (end > 1 && code_instruction_count(block, at, end - 1) == 0) // Zeros at the end may be left out.
		end--;
	for (enum code_event work = 0; work < end; work++) {
		double cost = code_instruction_count(block, at, work);
		fprintf(writer->stream, " %.0f", cost);
		writer->totals[work] += cost;
	}
	fputc('\n', writer->stream);
}

static void write_block(struct writer *writer, const struct code_function *function, const struct code_block *block,
			const char *home)
{
	struct block_slice slice = block_slice_of(writer->annotation->request, block);
	for (const struct code_instruction *at = slice.first; at < slice.end; slice.address += at++->size) {
		const char *file = at->line ? function->sources[at->source] : home;
		bool transfers = at == &arrlast(block->instructions) && block->end != BLOCK_FALLS_THROUGH;
		enter_file(writer, file, home);
		fprintf(writer->stream, "0x%jx %u", (uintmax_t)slice.address, at->line);
		write_costs(writer, block, at);
		if (transfers)
			write_jump(writer, function, block, slice.address);
	}
}

// NULL if none that ran begins there.
static const struct code_instruction *instruction_at(const struct code_function *function, uint64_t address)
{
	size_t count = COUNT_UP_TO(function->blocks, address);
	if (!count || address >= code_block_end(&function->blocks[count - 1]))
		return NULL;
	struct block_slice slice =
		block_slice_of((struct annotation_request){ .start = address }, &function->blocks[count - 1]);
	return slice.address == address ? slice.first : NULL;
}

static void write_call(struct writer *writer, const struct code_function *function, struct call_edge call,
		       const char *home)
{
	struct annotation_request request = writer->annotation->request;
	const struct code_function *callee = call.other;
	uint64_t address = call.counts->site ? call.counts->site : function->address;
	const struct code_instruction *site = instruction_at(function, address),
				      *entry = instruction_at(callee, callee->address);
	if (address < request.start || (request.stop && address >= request.stop))
		return;
	enter_file(writer, site && site->line ? function->sources[site->source] : home, home);
	write_name(writer, "cob", NAME_OBJECT, callee->file ? callee->file : UNKNOWN);
	write_name(writer, "cfi", NAME_FILE, home_file(callee));
	write_name(writer, "cfn", NAME_FUNCTION, callee->name);
	// A call that began before the region did is not among its calls. After calls=0, callgrind_annotate would take
	// the cost for the caller's own.
	fprintf(writer->stream, "calls=%.0f 0x%jx %u\n0x%jx %u %.0f\n", fmax(call.counts->calls, 1),
		(uintmax_t)callee->address, entry ? entry->line : 0, (uintmax_t)address, site ? site->line : 0,
		call.counts->inclusive);
}

static void write_header(const char *key, const char *text, FILE *stream)
{
	SCOPED(free) char *printable = text_printable(text);
	if (*text)
		fprintf(stream, "%s %s\n", key, printable);
}

void write_callgrind(const struct annotation *annotation, struct style style, FILE *stream)
{
	(void)style;
	struct writer writer = { .annotation = annotation, .stream = stream };
	writer.event_count = annotation->simulated[SIM_CYCLES] > 0 ? CODE_EVENT_COUNT : CODE_FIRST_SIMULATED;
	SCOPED(free) char *command = strings_join(annotation->profile->command, " ");
	fputs("# callgrind format\nversion: 1\n", stream);
	write_header("creator:", annotation->profile->producer ? annotation->profile->producer : "perforate", stream);
	write_header("cmd:", command, stream);
	write_header("desc: Region:", annotation->region->name, stream);
	FOR_EACH(note, annotation->region->notes)
		write_header("desc: Note:", *note, stream);
	if (annotation->region->callers_are_missing)
		write_header("desc: Note:", MISSING_CALLERS_NOTE, stream);
	if (code_functions_have_graph(annotation->region->functions))
		write_header("desc: Note:", "only Ir has inclusive costs", stream);
	fputs("positions: instr line\n", stream);
	for (enum code_event work = 0; work < writer.event_count; work++)
		fprintf(stream, "event: %s : %s\n", columns[work], code_event_descriptions[work]);
	fputs("events:", stream);
	for (enum code_event work = 0; work < writer.event_count; work++)
		fprintf(stream, " %s", columns[work]);
	fputc('\n', stream);
	FOR_EACH(excerpt, annotation->excerpts) {
		const struct code_function *function = excerpt->function;
		const char *home = writer.file = home_file(function);
		fputc('\n', stream);
		write_name(&writer, "ob", NAME_OBJECT, function->file ? function->file : UNKNOWN);
		write_name(&writer, "fl", NAME_FILE, home);
		write_name(&writer, "fn", NAME_FUNCTION, function->name);
		FOR_EACH(block, function->blocks)
			write_block(&writer, function, block, home);
		FOR_EACH(call, calls_made_by(annotation, function))
			write_call(&writer, function, *call, home);
		enter_file(&writer, home, home);
	}
	fputs("\ntotals:", stream);
	for (enum code_event work = 0; work < writer.event_count; work++)
		fprintf(stream, " %.0f", writer.totals[work]);
	fputc('\n', stream);
	for (enum name_kind kind = 0; kind < NAME_KIND_COUNT; kind++)
		shfree(writer.names[kind]);
}
