#include "account/slowest.h"

#include "account/host.h"
#include "account/run_details.h"

static struct kept_call *find_fastest(const struct region_details *details, uint32_t *count)
{
	struct kept_call *fastest = details->kept;
	for (struct kept_call *each = fastest; each; each = each->next, ++*count)
		fastest = each->rank < fastest->rank ? each : fastest;
	return fastest;
}

struct kept_call *slowest_make_room(struct account_thread *thread, struct region_sums *sums, uint64_t time)
{
	const struct account_settings *settings = &thread->family->settings;
	struct region_details *details = sums_details(thread, sums);
	uint64_t bar =
		sums->region < DETAILED_REGIONS
			? __atomic_load_n(&run_details(settings)->regions[sums->region].least_slow, __ATOMIC_RELAXED)
			: 0;
	if (time < bar) {
		details->least_slow = bar;
		return NULL;
	}
	uint32_t count = 0;
	struct kept_call *kept = find_fastest(details, &count);
	thread->has_worked = true;
	if (count < settings->details.slowest && (!kept || kept->rank)) {
		kept = host_allocate(thread, sizeof *kept + call_record_size(settings));
		kept->next = details->kept;
		__atomic_store_n(&details->kept, kept, __ATOMIC_RELEASE);
	}
	// The thread may be killed at any point.
	__atomic_store_n(&kept->rank, 0, __ATOMIC_SEQ_CST);
	return kept;
}

void slowest_commit(struct account_thread *thread, struct region_sums *sums, struct kept_call *kept, uint64_t time)
{
	const struct account_settings *settings = &thread->family->settings;
	uint32_t count = 0;
	__atomic_store_n(&kept->rank, time + 1, __ATOMIC_RELEASE);
	const struct kept_call *fastest = find_fastest(sums->details, &count);
	if (count < settings->details.slowest || !fastest->rank)
		return;
	sums->details->least_slow = fastest->rank;
	slowest_raise_bar(settings, sums->region, fastest->rank);
}

// Of two threads that do this at once either may win, as both bars are true.
void slowest_raise_bar(const struct account_settings *settings, uint32_t region, uint64_t least)
{
	uint64_t *bar = region < DETAILED_REGIONS ? &run_details(settings)->regions[region].least_slow : NULL;
	if (bar && __atomic_load_n(bar, __ATOMIC_RELAXED) < least)
		__atomic_store_n(bar, least, __ATOMIC_RELAXED);
}
