#include "report/common/group_changes.h"

#include "profile/spelling.h"
#include "report/common/numbers.h"
#include "report/common/order.h"
#include "report/common/remarks.h"

enum { MOST_GROUPS_SHOWN = 20, MOST_KEYS_NAMED = 10 };

struct group_change *group_changes(const struct report *report, const struct region_pair *pair, bool lists_all,
				   size_t *left_out)
{
	const char *leading = report->profile->events[leading_event(report->profile)].key;
	struct group_change *changes = NULL;
	*left_out = 0;
	FOR_EACH(group, pair->groups) {
		if (!lists_all && group - pair->groups >= MOST_GROUPS_SHOWN) {
			*left_out += group->rows != NULL;
			continue;
		}
		FOR_EACH(row, group->rows) {
			bool is_usual = group->rows->verdict > VERDICT_BETTER && row->basis == BASIS_PER_CALL &&
					text_equal(row->event, leading);
			if (!row->repeats_other && (lists_all || is_usual || row->verdict <= VERDICT_BETTER))
				arrput(changes, ((struct group_change){ group, row }));
		}
	}
	return changes;
}

static void add_absent(char ***remarks, const struct region_pair *pair, const char *absence, bool lists_all)
{
	char *text = NULL;
	size_t count = 0;
	FOR_EACH(group, pair->groups) {
		if (group->rows || !text_equal(pair_absence(group), absence) ||
		    (++count > MOST_KEYS_NAMED && !lists_all))
			continue;
		SCOPED(free) char *key = spell_for_people(group->name);
		text_append(&text, "%s%s %s", text ? "" : absence, text ? "," : " groups:", key);
	}
	if (count > MOST_KEYS_NAMED && !lists_all)
		text_append(&text, " and %s more (-V)", show_count((double)(count - MOST_KEYS_NAMED)).text);
	if (text)
		arrput(*remarks, text);
}

char **group_change_remarks(const struct region_pair *pair, bool lists_all, size_t left_out)
{
	char **remarks = NULL;
	if (left_out)
		arrput(remarks, text_format("-V lists %s more group%s", show_count((double)left_out).text,
					    left_out == 1 ? "" : "s"));
	add_absent(&remarks, pair, "new", lists_all);
	add_absent(&remarks, pair, "vanished", lists_all);
	return remarks;
}
