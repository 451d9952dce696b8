// Which events are taken for dead, over a kernel whose counters move, or do not, as each test says.
#include "counter/liveness.h"
#include "unit.h"

int __wrap_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int leader);
bool __wrap_kernel_enable_group(int leader);
size_t __wrap_kernel_read_group(int leader, uint64_t *words, size_t capacity);
void __wrap_kernel_close_event(int fd);

enum { MOST_EVENTS = 16 };

static struct fake {
	unsigned silent_reads; // Every event is 0 in so many reads of its group.
	bool never_runs;
	unsigned alive; // By generic event, as bits. No other event ever counts.
	unsigned reads, open_count;
	struct perf_event_attr members[MOST_EVENTS];
} fake;

int __wrap_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int leader)
{
	assert_int_equal(tid, 0);
	assert_int_equal(leader < 0, fake.open_count == 0);
	fake.reads = 0;
	fake.members[fake.open_count] = *attr;
	return (int)fake.open_count++;
}

bool __wrap_kernel_enable_group(int leader)
{
	return leader == 0;
}

size_t __wrap_kernel_read_group(int leader, uint64_t *words, size_t capacity)
{
	assert_true(leader == 0 && capacity >= 3 + fake.open_count);
	words[0] = fake.open_count;
	words[1] = ++fake.reads;
	words[2] = fake.never_runs ? 0 : fake.reads;
	for (size_t i = 0; i < fake.open_count; i++) {
		const struct perf_event_attr *attr = &fake.members[i];
		words[3 + i] = !fake.never_runs && fake.reads > fake.silent_reads && !attr->exclude_user &&
			       attr->type == PERF_TYPE_HARDWARE && fake.alive >> attr->config & 1;
	}
	return 3 + fake.open_count;
}

void __wrap_kernel_close_event(int fd)
{
	(void)fd;
	fake.open_count--;
}

static struct event_list list_of(const char *events)
{
	struct event_list list = { .cores = { .each = { { .name = "cpu", .type = PERF_TYPE_RAW } }, .count = 1 } };
	assert_ok(event_list_parse(&list, events, false));
	return list;
}

static size_t *hardware_events(const struct event_list *list)
{
	size_t *group = NULL;
	for (size_t i = 0; i < arrlenu(list->events); i++)
		if (list->events[i].source == SOURCE_CORE)
			arrput(group, i);
	return group;
}

// Releases the list, whose events are all required.
static struct error *sift(struct event_list list, struct fake kernel)
{
	SCOPED(array_free) size_t *group = hardware_events(&list);
	bool dead[MOST_EVENTS] = { 0 };
	char **notes = NULL;
	fake = kernel;
	liveness_sift(&list, &group, dead);
	struct error *err = liveness_report(&list, dead, &notes);
	assert_int_equal(fake.open_count, 0);
	assert_null(notes);
	event_list_release(&list);
	return err;
}

TEST(dead_defaults_leave_their_group_with_one_note)
{
	fake = (struct fake){ .alive = 1 << PERF_COUNT_HW_CPU_CYCLES | 1 << PERF_COUNT_HW_INSTRUCTIONS |
				       1 << PERF_COUNT_HW_BRANCH_MISSES };
	struct event_list list = list_of("@default");
	SCOPED(array_free) size_t *group = hardware_events(&list);
	SCOPED(strings_free) char **notes = NULL;
	bool dead[MOST_EVENTS] = { 0 };
	liveness_sift(&list, &group, dead);
	assert_ok(liveness_report(&list, dead, &notes));
	assert_int_equal(arrlen(group), 3);
	assert_memory_equal(group, ((size_t[]){ 0, 1, 3 }), 3 * sizeof(size_t));
	assert_int_equal(arrlen(notes), 1);
	assert_non_null(strstr(*notes, "count 'branches', 'cache-references', 'cache-misses':"));
	event_list_release(&list);
}

TEST(a_dead_event_that_was_named_or_is_for_top_down_is_an_error)
{
	const struct fake only_cycles = { .alive = 1 << PERF_COUNT_HW_CPU_CYCLES };
	assert_error(sift(list_of("cycles,instructions"), only_cycles), "cannot count 'instructions': it opens, but");
	struct event_list list = list_of("cycles");
	event_list_add_raw(&list, "TOPDOWN.BACKEND_BOUND_SLOTS", list.cores.each, 0x2a4, 1);
	assert_error(sift(list, only_cycles), "'TOPDOWN.BACKEND_BOUND_SLOTS'");
}

TEST(what_may_honestly_be_0_is_kept)
{
	struct event_list list = list_of("r1234,LLC-store-misses,iTLB-load-misses,cycles:k");
	event_list_add_raw(&list, "MACHINE_CLEARS.COUNT", list.cores.each, 0x10401c3, 1);
	event_list_add_raw(&list, "de_no_dispatch_per_slot.smt_contention", list.cores.each, 0x1000060a0, 1);
	assert_ok(sift(list, (struct fake){ .alive = 1 << PERF_COUNT_HW_CPU_CYCLES }));
}

TEST(a_group_that_lost_its_counters_is_not_dead)
{
	assert_ok(sift(list_of("cycles,instructions"), (struct fake){ .never_runs = true }));
	assert_ok(sift(list_of("cycles,instructions"), (struct fake){ .silent_reads = 2, .alive = ~0U }));
}

RUN_TESTS(cmocka_unit_test(dead_defaults_leave_their_group_with_one_note),
	  cmocka_unit_test(a_dead_event_that_was_named_or_is_for_top_down_is_an_error),
	  cmocka_unit_test(what_may_honestly_be_0_is_kept),
	  cmocka_unit_test(a_group_that_lost_its_counters_is_not_dead))
