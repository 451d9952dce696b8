// What users type.
#include "fuzz.h"

#include "counter/event.h"
#include "metric/formula.h"
#include "profile/read.h"
#include "region/spec.h"
#include "region/value_syntax.h"
#include "report/common/remarks.h"
#include "report/report.h"

static void match_name(const char *raw, enum dialect dialect, const struct spec *spec)
{
	struct name name = { .raw = raw, .dialect = dialect };
	if (spec)
		name_match(&name, &spec->query);
	REQUIRE(name_plain(&name) && name_signature(&name));
	REQUIRE(name_piece(&name) <= PIECE_COLD && name_variant(&name) <= 3);
	name_is_clone(&name);
	name_release(&name);
}

// Lines: a spec, a symbol to match it with, and the delimiter of ranges.
void fuzz_specs(const uint8_t *data, size_t size)
{
	SCOPED(free) char *text = text_copy_part((const char *)data, size);
	char *rest = text;
	SCOPED(free) char *typed = text_copy(take_line(&rest));
	SCOPED(free) char *raw = text_copy(take_line(&rest));
	struct spec spec;
	bool parsed = !refused(spec_parse(typed, take_line(&rest), &spec));
	for (enum dialect dialect = DIALECT_ANY; dialect <= DIALECT_FORTRAN; dialect++)
		match_name(raw, dialect, parsed && spec.kind == SPEC_FUNCTION ? &spec : NULL);
	if (!parsed)
		return;
	REQUIRE(*spec.name && (spec.kind != SPEC_LINES || (spec.from.file && spec.to.file)));
	spec_qualifier_is_version(&spec);
	spec_release(&spec);
}

// What is left without the region must parse to the same.
void fuzz_values(const uint8_t *data, size_t size)
{
	SCOPED(free) char *text = text_copy_part((const char *)data, size);
	struct value_syntax whole, again = { 0 };
	if (!refused(value_parse(text, &whole))) {
		REQUIRE(*whole.name && strstr(whole.path, whole.name) && strstr(whole.text, whole.path));
		REQUIRE(whole.argument < NUMBERED_ARGUMENTS);
		FOR_EACH(step, whole.steps)
			REQUIRE(*step->operand && (step->kind == STEP_MEMBER) == (step->member != NULL));
		REQUIRE(!value_parse(whole.text, &again) && !again.region);
		REQUIRE(again.root == whole.root && again.function == whole.function);
		REQUIRE(arrlen(again.steps) == arrlen(whole.steps));
	}
	value_syntax_release(&whole);
	value_syntax_release(&again);
}

// Each line is an -e, or a -g if it starts with a space.
void fuzz_events(const uint8_t *data, size_t size)
{
	SCOPED(free) char *text = text_copy_part((const char *)data, size);
	struct event_list list;
	event_list_init(&list, (struct privilege){ .kernel = size & 1 });
	list.translates = size & 2;
	for (char *rest = text; *rest;) {
		SCOPED(free) char *line = text_copy(take_line(&rest));
		if (refused(event_list_parse(&list, line, *line == ' ')))
			break;
	}
	event_list_finish(&list);
	FOR_EACH(event, list.events)
		REQUIRE(event->key && *event->canonical);
	event_list_release(&list);
}

static bool find_name(void *formula, struct formula_name name, double *out)
{
	REQUIRE(name.start < name.end && name.end <= strlen(formula));
	*out = *name.text == 'n' ? NAN : (double)(strlen(name.text) % 3);
	return *name.text != 'x' && !text_ends(name.text, "y");
}

void fuzz_metrics(const uint8_t *data, size_t size)
{
	SCOPED(free) char *formula = text_copy_part((const char *)data, size);
	double value;
	refused(formula_evaluate(formula, (struct formula_scope){ find_name, formula }, &value));
}

static void judge(const struct limit *limits, const struct profile *profile, const struct comparison *comparison)
{
	SCOPED(array_free) struct gate_result *results = NULL;
	refused(gates_apply(limits, profile, comparison, &results));
	FOR_EACH(result, results) {
		SCOPED(free) char *sentence = gate_describe(result);
		REQUIRE(*sentence);
	}
}

// A limit has its meaning only with a profile, so it is applied to one.
void fuzz_limits(const uint8_t *data, size_t size)
{
	static struct profile *profile;
	static struct comparison *comparison;
	if (!profile)
		REQUIRE(!profile_load("testdata/profile-v1.json", &profile) &&
			!comparison_create(profile, profile, &comparison));
	SCOPED(free) char *text = text_copy_part((const char *)data, size);
	struct limit limit, *limits = NULL;
	if (refused(limit_parse(text, &limit)))
		return;
	REQUIRE(isfinite(limit.value) && *limit.subject);
	arrput(limits, limit);
	refused(gates_check_runs(limits, profile, 2, 1 + size % 8));
	judge(limits, profile, comparison);
	if (!limit.relative)
		judge(limits, profile, NULL);
	limits_free(limits);
}
