#include "account/details.h"

#include "account/group_keys.h"
#include "account/host.h"

static void run_code(struct account_thread *thread, struct call_details *details, const struct site_state *state,
		     const struct value_op *const *code, uint32_t index)
{
	const struct account_settings *settings = &thread->family->settings;
	const struct value_op *next = value_code_run(*code + index, &state->source, details->slots,
						     strings_after(details->slots, settings), &details->stored);
	details->code = code;
	details->return_index = (uint32_t)(next - *code);
	// Strings take too uneven a time for the mean of it to be subtracted.
	thread->has_worked |= settings->details.string_count > 0;
}

void details_begin(struct account_thread *thread, struct stack *stack, struct activation *activation)
{
	struct call_details *details = details_of(thread, activation);
	*details = (struct call_details){ .serial = ++stack->log.serials };
	if (!activation->action.values || activation->flags & IS_SKIPPED || (activation->depth && !thread->announces))
		return;
	const struct site_state *state = host_site_state(thread);
	if (!state->source.regs)
		return;
	run_code(thread, details, state, state->code, activation->action.values - 1);
	if (value_code_is_empty(*details->code + details->return_index))
		details->code = NULL;
}

HOT_PATH struct value value_in(struct account_thread *thread, const struct call_details *details, unsigned slot)
{
	if (!(details->stored >> slot & 1) || details->slots[slot].format == FORMAT_UNREADABLE)
		return (struct value){ 0 };
	if (details->slots[slot].format != FORMAT_CALL_SITE)
		return details->slots[slot];
	const struct site_state *state = host_site_state(thread);
	const struct call_site *site =
		state->find_call_site(state->source.context, details->slots[slot].bits, details->slots[slot].frames);
	return site ? (struct value){ .bits = site->number, .format = FORMAT_CALLER } : (struct value){ 0 };
}

static void add_units(struct region_details *sums, struct value units)
{
	if (units.format != FORMAT_UNSIGNED)
		sums->calls_without_units++;
	else if (__builtin_add_overflow(sums->units, units.bits, &sums->units))
		sums->units = UINT64_MAX;
}

static struct region_sums *group_of(struct account_thread *thread, const struct activation *activation,
				    struct call_details *details)
{
	struct region_sums *sums = activation->sums,
			   *group = group_keys_find(thread, sums->region, value_in(thread, details, SLOT_GROUP_KEY),
						    strings_after(details->slots, &thread->family->settings));
	uint64_t *grouped = &sums_details(thread, sums)->grouped_selves[CHANNEL_TIME];
	group->self += sums->self - *grouped;
	*grouped = sums->self;
	return group;
}

struct region_sums *details_end(struct account_thread *thread, const struct activation *activation, enum ending ending)
{
	const struct detail_settings *settings = &thread->family->settings.details;
	struct call_details *details = details_of(thread, activation);
	if (details->code && ending == ENDING_RETURNED && !(activation->doubts & DOUBT_END_UNSEEN)) {
		const struct site_state *state = host_site_state(thread);
		if (state->source.regs)
			run_code(thread, details, state, details->code, details->return_index);
	}
	if (activation->depth)
		return NULL;
	struct region_sums *group = settings->has_groups ? group_of(thread, activation, details) : NULL;
	if (!settings->has_units)
		return group;
	struct value units = value_in(thread, details, SLOT_UNITS);
	add_units(sums_details(thread, activation->sums), units);
	if (group)
		add_units(sums_details(thread, group), units);
	return group;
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
		slots[slot] = value_in(thread, details, slot);
	for (size_t i = 0; i < settings->details.string_count; i++)
		strings_after(slots, settings)[i] = strings_after(details->slots, settings)[i];
}
