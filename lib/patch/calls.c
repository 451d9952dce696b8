#include "patch/calls.h"

#include "patch/segments.h"
#include "patch/settings.h"

enum { FIRST_ROOM = 256, GROWTH = 16, MOST_ROOM = 64 << 10 };

void calls_drain(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	struct tracee *tracee = thread->space->tracee;
	const struct block_place *place = &state->place;
	uint64_t made = place->calls ? READ_ONCE(place->block->calls_made) : state->calls_taken;
	if (made == state->calls_taken)
		return;
	size_t size = call_record_size(account_settings(tracee->options.account));
	int64_t clock_error = settings_clock_error(run_of(tracee));
	SCOPED(free) struct call_record *record = allocate(1, size);
	bool is_sound = made - state->calls_taken <= place->call_room;
	for (uint64_t i = state->calls_taken; is_sound && i != made; i++) {
		memcpy(record, place->calls + i % place->call_room * size, size);
		is_sound = account_announce(thread->account, record, clock_error);
	}
	if (!is_sound)
		tracee_lose_records(tracee);
	PUBLISH(place->block->calls_taken, state->calls_taken = made);
}

bool calls_make_room(struct thread *thread)
{
	struct block_place *place = &state_of(thread)->place;
	size_t room = place->calls ? place->call_room * GROWTH : FIRST_ROOM;
	uint64_t address;
	calls_drain(thread);
	uint8_t *calls = room <= MOST_ROOM ? segments_allocate(thread,
							       room * call_record_size(account_settings(
									      thread->space->tracee->options.account)),
							       &address)
					   : NULL;
	if (calls) {
		place->calls = calls;
		place->block->calls = (uint8_t *)address;
		place->call_room = room;
	}
	place->block->call_room = place->call_room;
	place->block->calls_taken = state_of(thread)->calls_taken;
	return place->calls;
}
