#include "tracee/hit.h"

#include "tracee/engine.h"
#include "tracee/readings.h"

static struct crossing crossing_of(const struct hit *hit)
{
	return (struct crossing){ .stack = hit->position.stack,
				  .sp = hit->sp + hit->position.offset,
				  .frame = (hit->frame ? hit->frame : hit->sp + 1) + hit->position.offset,
				  .address = hit->address,
				  .return_address = hit->return_address,
				  .arrival = hit->arrival,
				  .is_catch = hit->is_catch,
				  .jump_taken = hit->jump_taken,
				  .shared_thread = hit->position.shared_thread,
				  .is_goroutine = hit->position.is_goroutine,
				  .has_trapped = hit->has_trapped,
				  .actions = hit->site ? hit->site->actions : NULL,
				  .action_count = hit->site ? arrlenu(hit->site->actions) : 0 };
}

static void cross(struct thread *thread, struct crossing *crossing)
{
	if (thread->space->tracee->whole_run)
		return;
	if (!meter_is_started(thread->meter))
		readings_start(thread);
	crossing->reading = readings_take(thread);
	account_cross(thread->account, crossing);
}

// The return instruction is the last of the call, and of no range that ends at it, nor of a call that has
// returned to it.
void thread_cross(struct thread *thread, const struct hit *hit)
{
	struct crossing crossing = crossing_of(hit);
	bool has_pad = hit->site && hit->site->follows_pad, returns = site_ends_frame(hit->site);
	site_state_set(thread, hit->site, hit->address, hit->recorded);
	if (has_pad)
		meter_uncount_pad(thread->meter);
	if (returns &&
	    (crossing.action_count > 1 || account_awaits(thread->space->tracee->options.account, hit->address))) {
		crossing.action_count--;
		cross(thread, &crossing);
		crossing.actions += crossing.action_count;
		crossing.action_count = 1;
		crossing.arrival = ARRIVAL_PLAIN;
	}
	if (returns) {
		if (has_pad)
			meter_count_pad(thread->meter);
		meter_count_return(thread->meter);
		ENGINE_TELL(thread->space->tracee, count_return, thread, hit->insn);
	}
	cross(thread, &crossing);
	if (has_pad && !returns)
		meter_count_pad(thread->meter);
}
