#include "account/details.h"

void details_begin(struct account_thread *thread, struct stack *stack, struct activation *activation)
{
	struct call_details *details = details_of(thread, activation);
	*details = (struct call_details){ .serial = ++stack->log.serials };
	if (UNLIKELY(!activation->action.values || activation->flags & IS_SKIPPED ||
		     (activation->depth && !thread->announces)))
		return;
	const struct value_op *code = *thread->site.code,
			      *next = details_run(thread, details, code + activation->action.values - 1);
	if (value_code_is_empty(next))
		return;
	details->code = thread->site.code;
	details->return_index = (uint32_t)(next - code);
}

void details_share_event_selves(struct account_thread *thread, struct region_sums *sums, struct region_sums *group)
{
	const struct account_settings *settings = &thread->family->settings;
	const uint64_t *selves = event_selves(sums_events(thread, sums), settings);
	uint64_t *grouped = sums_details(thread, sums)->grouped_selves,
		 *shares = event_selves(sums_events(thread, group), settings);
	for (size_t i = FIRST_EVENT_CHANNEL; i < settings->channel_count; i++) {
		shares[i] += selves[i] - grouped[i];
		grouped[i] = selves[i];
	}
}

void details_copy_values(struct account_thread *thread, const struct activation *activation, struct value *slots)
{
	const struct account_settings *settings = &thread->family->settings;
	struct call_details *details = details_of(thread, activation);
	for (unsigned slot = 0; slot < settings->details.slot_count; slot++)
		slots[slot] = details_value(thread, details, slot);
	for (size_t i = 0; i < settings->details.string_count; i++)
		strings_after(slots, settings)[i] = strings_after(details->slots, settings)[i];
}
