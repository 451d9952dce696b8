#include "measure/self_test.h"

#include "measure/count_checks.h"
#include "measure/topdown_checks.h"

static const struct {
	const char *name;
	void (*run)(struct check **checks);
} all_parts[] = { { "counts", check_counts }, { "faults", check_faults }, { "switches", check_switches },
		  { "turns", check_turns },   { "cores", check_cores },	  { "top-down", check_topdown } };

struct error *self_test_choose(const char *name, unsigned *parts)
{
	SCOPED(free) char *names = NULL;
	unsigned chosen = 0;
	for (size_t i = 0; i < COUNT_OF(all_parts); i++) {
		if (!name || !strcasecmp(name, all_parts[i].name))
			chosen |= 1U << i;
		text_append(&names, "%s%s", !i ? "" : i + 1 < COUNT_OF(all_parts) ? ", " : " and ", all_parts[i].name);
	}
	*parts |= chosen;
	return chosen ? NULL : error_hint(error_new("there is no part '%s'", name), "the parts are %s", names);
}

struct check *self_test_run(unsigned parts)
{
	struct check *checks = NULL;
	for (size_t i = 0; i < COUNT_OF(all_parts); i++)
		if (parts & 1U << i)
			all_parts[i].run(&checks);
	return checks;
}
