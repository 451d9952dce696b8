#include "report/annotation/callgrind.h"

#include "base/text.h"

#define UNKNOWN "???"

enum name_kind { NAME_OBJECT, NAME_FILE, NAME_FUNCTION, NAME_KIND_COUNT };

struct writer {
	const struct annotation *annotation;
	FILE *stream;
	struct {
		char *key;
		bool value;
	} * names[NAME_KIND_COUNT]; // maps
	const char *file;	    // The one that lines are now in.
	double totals[CODE_FIRST_SIMULATED];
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

static void write_block(struct writer *writer, const struct code_function *function, const struct code_block *block,
			const char *home)
{
	struct block_slice slice = block_slice_of(writer->annotation->request, block);
	for (const struct code_instruction *at = slice.first; at < slice.end; slice.address += at++->size) {
		const char *file = at->line ? function->sources[at->source] : home;
		bool transfers = at == &arrlast(block->instructions) && block->end != BLOCK_FALLS_THROUGH;
		const double costs[CODE_FIRST_SIMULATED] = { block->count, transfers ? block->count : 0,
							     at->rep_steps };
		if (file != writer->file)
			write_name(writer, file == home ? "fe" : "fi", NAME_FILE, file);
		writer->file = file;
		fprintf(writer->stream, "0x%jx %u", (uintmax_t)slice.address, at->line);
		for (enum code_event work = 0; work < CODE_FIRST_SIMULATED; work++) {
			if (!work || costs[work] > 0 || at->rep_steps > 0) // Zeros at the end may be left out.
				fprintf(writer->stream, " %ju", (uintmax_t)costs[work]);
			writer->totals[work] += costs[work];
		}
		fputc('\n', writer->stream);
		if (transfers)
			write_jump(writer, function, block, slice.address);
	}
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
	SCOPED(free) char *command = strings_join(annotation->profile->command, " ");
	fputs("# callgrind format\nversion: 1\n", stream);
	write_header("creator:", annotation->profile->producer ? annotation->profile->producer : "perforate", stream);
	write_header("cmd:", command, stream);
	write_header("desc: Region:", annotation->region->name, stream);
	FOR_EACH(note, annotation->region->notes)
		write_header("desc: Note:", *note, stream);
	fputs("positions: instr line\nevent: Ir : Instructions\nevent: Branches : Jumps, calls and returns\n"
	      "event: RepSteps : Steps of rep instructions\nevents: Ir Branches RepSteps\n",
	      stream);
	FOR_EACH(excerpt, annotation->excerpts) {
		const struct code_function *function = excerpt->function;
		const char *home = writer.file = home_file(function);
		fputc('\n', stream);
		write_name(&writer, "ob", NAME_OBJECT, function->file ? function->file : UNKNOWN);
		write_name(&writer, "fl", NAME_FILE, home);
		write_name(&writer, "fn", NAME_FUNCTION, function->name);
		FOR_EACH(block, function->blocks)
			write_block(&writer, function, block, home);
	}
	fprintf(stream, "\ntotals: %.0f %.0f %.0f\n", writer.totals[CODE_INSTRUCTIONS], writer.totals[CODE_BRANCHES],
		writer.totals[CODE_REP_STEPS]);
	for (enum name_kind kind = 0; kind < NAME_KIND_COUNT; kind++)
		shfree(writer.names[kind]);
}
