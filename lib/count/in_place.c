#include "count/in_place.h"

#include "count/source.h"
#include "count/stopped_calls.h"
#include "count/trace.h"
#include "tracee/breakpoints.h"

static const struct code_piece *piece_in_place(struct thread *thread, const struct insn *insn, bool is_return)
{
	struct path_table *paths = &translation_of(thread)->replay.run->paths;
	const struct loaded *loaded = space_module_at(thread->space, insn->address);
	struct code_piece wanted = { .address = insn->address - (loaded ? loaded->module.bias : 0),
				     .bias = loaded ? loaded->module.bias : 0,
				     .binary = loaded ? loaded->module.binary : NULL,
				     .jit = loaded ? NULL : source_jit_code(thread),
				     .size = insn->size,
				     .count = 1,
				     .is_uncounted = is_return,
				     .is_stepped = true };
	struct function_place place = functions_find(paths->functions, wanted.binary, wanted.jit, wanted.address);
	wanted.function = place.function;
	wanted.is_entry = place.is_entry;
	const struct code_piece *piece = paths_find_piece(paths, &wanted, insn->bytes);
	paths_add_exits(paths, piece, insn, &(struct fragment_layout){ .exit_count = 1, .exits[0].path.length = 1 });
	return piece;
}

static void count_in_place(struct thread *thread, const struct code_piece *piece, uint64_t sp, bool is_work)
{
	struct replay_state *replay = &translation_of(thread)->replay;
	replay_arrive(replay, piece->first_path);
	stopped_calls_follow_regions(thread, piece);
	uint32_t path = paths_find(&replay->run->paths, piece, (struct fragment_path){ .length = 1 }, true);
	uint64_t work = replay_count(replay, path);
	replay_add_work(replay, is_work ? work : 0);
	replay_simulate(replay, path, sp);
}

void in_place_count_return(struct thread *thread, const struct insn *insn)
{
	const struct translation *translation = translation_of(thread);
	if (insn)
		count_in_place(thread, piece_in_place(thread, insn, true), arch_sp(task_regs(thread->task)), false);
	else
		count_in_place(thread, translation->returning, translation->returning_sp, false);
	if (translation->replay.simulator)
		trace_take_work(thread);
}

void in_place_count_step(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	if (translation->stepped.size)
		count_in_place(thread, piece_in_place(thread, &translation->stepped, false), 0, true);
	else
		translation->replay.work[WORK_INSTRUCTIONS]++;
	trace_drain(thread);
	translation->trap = TRAP_UNTRANSLATED;
}

// What cannot be translated is run in place, and most often faults there.
const char *in_place_step(struct thread *thread, uint64_t pc)
{
	struct insn *insn = &translation_of(thread)->stepped;
	const struct breakpoint *breakpoint = breakpoint_at(thread->space, pc);
	if (cache_is_full(translator_of(thread->space)->cache))
		return "the program ran more code than there is room to translate";
	if (!source_decode(thread, pc, pc + INSN_MAX_SIZE, insn))
		insn->size = 0;
	else if (source_begins_sequence(thread, insn))
		return "the program has restartable sequences (rseq), which must run in place";
	else if (arch_uses_block_pointer(insn))
		return "the program uses the gs base itself";
	translation_of(thread)->is_stepping = !breakpoint || !breakpoint->planted;
	return translation_of(thread)->is_stepping ? NULL : "an instruction could not be translated";
}
