#include "count/banks.h"

#include "base/clock.h"
#include "count/block_counts.h"

enum {
	LOG_SIZE = 512 << 10,
	BANK_SIZE = MOST_COUNTERS * sizeof(uint64_t) + 4096,
	MOST_BANKS_SHIFT = 4,
	MOST_STEPS_A_NANOSECOND = 4096,
};

struct crossing_log *banks_log(const struct bank_set *set)
{
	return (struct crossing_log *)set->shared.memory;
}

static size_t bank_offset(size_t number)
{
	return LOG_SIZE + number * BANK_SIZE;
}

static struct bank *bank_of(const struct bank_set *set, size_t number)
{
	return (struct bank *)(set->shared.memory + bank_offset(number));
}

bool banks_holds(const struct bank_set *set, uint64_t address)
{
	return set->shared.memory && address - set->shared.address < set->shared.size;
}

const struct bank *banks_find(const struct bank_set *set, uint64_t address)
{
	for (size_t i = 0; i < arrlenu(set->banks); i++)
		if (address == set->shared.address + bank_offset(i))
			return bank_of(set, i);
	return NULL;
}

bool banks_open(struct thread *thread)
{
	const struct tracee *tracee = thread->space->tracee;
	struct bank_set *set = &translation_of(thread)->banks;
	size_t regions = arrlenu(tracee->options.regions->regions);
	size_t banks = (size_t)1 << LESSER(regions, (size_t)MOST_BANKS_SHIFT);
	if (arrlen(translator_of(thread->space)->spare)) {
		*set = arrpop(translator_of(thread->space)->spare);
	} else {
		set->shared.size = bank_offset(banks);
		if (!shared_map_aside(thread, &set->shared, 0))
			return false;
		while (arrlenu(set->banks) < banks)
			arrput(set->banks, (struct bank_use){ 0 });
	}
	banks_log(set)->next = set->shared.address + sizeof(struct crossing_log);
	return true;
}

void banks_forget_transitions(struct bank_set *set)
{
	if (set->has_transitions)
		memset(banks_log(set)->transitions, 0, sizeof banks_log(set)->transitions);
	set->has_transitions = false;
}

// Whether any CPU could have counted so far since the machine started. The clock is seldom needed to tell.
static bool is_plausible(uint64_t count)
{
	return count <= UINT32_MAX || count / MOST_STEPS_A_NANOSECOND < clock_now();
}

static void empty_bank(struct thread *thread, size_t number)
{
	const struct tracee *tracee = thread->space->tracee;
	const struct code_cache *cache = translator_of(thread->space)->cache;
	const struct counted_path *paths = cache_paths(cache);
	struct bank_use *use = &translation_of(thread)->banks.banks[number];
	uint64_t *counters = bank_of(&translation_of(thread)->banks, number)->counters, work[WORK_COUNT] = { 0 };
	for (size_t i = 0; use->used_at && i < arrlenu(paths); i++) {
		uint64_t count = counters[i];
		if (!count)
			continue;
		counters[i] = 0;
		if (is_plausible(count))
			block_counts_add(tracee->options.block_counts, use->regions,
					 cache_fragment(cache, paths[i].fragment), paths[i].path, count, work);
		else
			tracee_lose_records(thread->space->tracee);
	}
	if (tracee->whole_run)
		meter_add_work(thread->meter, work);
	use->used_at = 0;
}

void banks_close(struct thread *thread)
{
	struct bank_set *set = &translation_of(thread)->banks;
	if (!set->shared.memory)
		return;
	for (size_t i = 0; i < arrlenu(set->banks); i++)
		empty_bank(thread, i);
	banks_forget_transitions(set);
	set->frames = (struct span){ 0 };
	arrput(translator_of(thread->space)->spare, *set);
	*set = (struct bank_set){ 0 };
}

void banks_release(struct bank_set *set)
{
	FOR_EACH(use, set->banks)
		arrfree(use->regions);
	arrfree(set->banks);
	shared_unmap(NULL, &set->shared);
}

uint64_t banks_choose(struct thread *thread)
{
	struct bank_set *set = &translation_of(thread)->banks;
	struct open_regions open = thread_open_regions(thread);
	size_t number = 0;
	for (size_t i = 0; i < arrlenu(set->banks); i++) {
		bool fits = set->banks[i].used_at && set->banks[i].set == open.set;
		if (fits || set->banks[i].used_at < set->banks[number].used_at)
			number = i;
		if (fits)
			break;
	}
	struct bank_use *use = &set->banks[number];
	if (use->used_at && use->set != open.set) {
		empty_bank(thread, number);
		banks_forget_transitions(set);
	}
	if (!use->used_at) {
		arrfree(use->regions);
		use->regions = COPY_OF((uint32_t *)open.regions);
		use->set = open.set;
	}
	use->used_at = ++set->clock;
	bank_of(set, number)->log = set->shared.address;
	bank_of(set, number)->number = number;
	return set->shared.address + bank_offset(number);
}

bool banks_take_totals(struct thread *thread, uint64_t bank, const uint64_t totals[WORK_COUNT])
{
	struct bank_set *set = &translation_of(thread)->banks;
	uint64_t work[WORK_COUNT];
	if (bank >= arrlenu(set->banks))
		return false;
	for (size_t i = 0; i < WORK_COUNT; i++) {
		work[i] = totals[i] - set->banks[bank].seen[i];
		if (!is_plausible(work[i]))
			return false;
		set->banks[bank].seen[i] += work[i];
	}
	meter_add_work(thread->meter, work);
	return true;
}

void banks_take_all_totals(struct thread *thread)
{
	const struct bank_set *set = &translation_of(thread)->banks;
	for (size_t i = 0; i < arrlenu(set->banks); i++) {
		const struct bank *bank = bank_of(set, i);
		if (set->banks[i].used_at && (bank->log != set->shared.address || bank->number != i ||
					      !banks_take_totals(thread, i, bank->totals)))
			tracee_lose_records(thread->space->tracee);
	}
}

void banks_count(struct bank_set *set, size_t bank, size_t counter)
{
	bank_of(set, bank)->counters[counter]++;
}

// Over a whole run there are no totals, and the counter stands for them too.
static void add_path(struct thread *thread, const struct fragment *fragment, struct fragment_path path, uint64_t count,
		     unsigned counted)
{
	const struct tracee *tracee = thread->space->tracee;
	uint64_t work[WORK_COUNT] = { 0 };
	if (!path.length || !count || (counted && tracee->whole_run))
		return;
	block_counts_add(tracee->options.block_counts, counted ? NULL : thread_open_regions(thread).regions, fragment,
			 path, count, work);
	for (size_t i = 0; i + 1 < counted; i++)
		work[i] = 0;
	meter_add_work(thread->meter, work);
}

void banks_add_unfinished(struct thread *thread, const struct fragment *fragment, const struct fragment_place *place,
			  uint64_t steps)
{
	if (!is_plausible(steps)) {
		tracee_lose_records(thread->space->tracee);
		steps = 0;
	}
	add_path(thread, fragment, place->path, 1, place->counted);
	add_path(thread, fragment, (struct fragment_path){ (uint8_t)(place->repeated + 1), .are_steps = true }, steps,
		 place->steps == 1);
}
