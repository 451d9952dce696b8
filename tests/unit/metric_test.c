// Formulas, and the top-down tables against their makers' numbers.
#include "arch/arch.h"
#include "base/file.h"
#include "counter/vendor.h"
#include "metric/cpus.h"
#include "metric/formula.h"
#include "metric/topdown.h"
#include "profile/json_input.h"
#include "unit.h"

#include <elf.h>

static bool find_example(void *context, struct formula_name name, double *out)
{
	static const char *const names[] = { "cache", "cache-misses", "misses", "cpu/event=1/", "unmeasured" };
	static const double values[] = { 100, 8, 3, 5, NAN };
	(void)context;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		*out = values[i];
		if (text_equal(name.text, names[i]))
			return true;
	}
	return false;
}

static struct error *evaluate(const char *formula, double *out)
{
	return formula_evaluate(formula, (struct formula_scope){ find_example, NULL }, out);
}

TEST(formulas_follow_arithmetic)
{
	static const struct {
		const char *formula;
		double value;
	} cases[] = {
		{ "1 + 2 * 3 - 4 / 2", 5 },
		{ "-(1 - 3) * 1e3", 2000 },
		{ "cache-misses", 8 },
		{ "cache - misses", 97 },
		{ "cache-misses-cache", -92 },
		{ "cache-2", 98 },
		{ "{cpu/event=1/}/2", 2.5 },
		{ "max(misses, 4) + min(1, 2)", 5 },
		{ "if(1 > 2, unmeasured, 6)", 6 },
		{ "ratio(1, 0)", 0 },
		{ "cache-min(1, 2)", 99 },
		{ "8 / 4 / 2", 1 },
		{ "1 / 0", NAN },
		{ "max(unmeasured, 1)", NAN },
		{ "min(1, unmeasured)", NAN },
		{ "0 * unmeasured", NAN },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		double value;
		assert_ok(evaluate(cases[i].formula, &value));
		if (value != cases[i].value && !(isnan(value) && isnan(cases[i].value)))
			fail_msg("%s is %g", cases[i].formula, value);
	}
}

TEST(bad_formulas_say_where)
{
	double value;
	char deep[1000] = "";
	memset(deep, '(', sizeof deep - 1);
	assert_error(evaluate("1 +", &value), "at the end");
	assert_error(evaluate("(1", &value), "')'");
	assert_error(evaluate("1 2", &value), "at '2'");
	assert_error(evaluate("cash-misses", &value), "'cash-misses'");
	assert_error(evaluate("sqrt(4)", &value), "no function sqrt");
	assert_error(evaluate(deep, &value), "nest");
}

// Vectors leave out the event of a branch that their formula does not take.
static double count_in_vector(void *counts, const char *event)
{
	return json_number_at(counts, event);
}

static void check_vector(const json_t *vector, const char *variant)
{
	json_t *expected = json_object_get(vector, "expect"), *node;
	const char *key;
	SCOPED(free) char *name = text_format("%s/%s", json_text_at(vector, "family"), variant);
	const struct topdown_model *model = topdown_model_named(name);
	double shares[NODE_COUNT], tolerance = json_number_at(vector, "tolerance");
	assert_non_null(model);
	struct count_source source = { count_in_vector, json_object_get(vector, "counts") };
	topdown_evaluate(model, 2, source, shares);
	const char *flaw = topdown_flaw(model, source, shares, false);
	if (flaw && !isnan(shares[NODE_BACKEND])) // Some published runs lack an event.
		fail_msg("%s: %s", name, flaw);
	json_object_foreach(expected, key, node) {
		size_t index = 0;
		while (index < NODE_COUNT && !text_equal(topdown_nodes[index].key, key))
			index++;
		if (index == NODE_COUNT || !(fabs(100 * shares[index] - json_to_number(node)) <= tolerance))
			fail_msg("%s: %s should be %g%%", name, key, json_to_number(node));
	}
}

TEST(every_vector_is_reproduced)
{
	SCOPED(free) char *text = NULL;
	json_auto_t *vectors = NULL;
	size_t size, checked = 0;
	assert_ok(file_read("testdata/topdown-vectors.json", &text, &size));
	assert_ok(json_parse(text, size, &vectors));
	FOR_JSON_ITEMS(vector, vectors) {
		check_vector(vector, json_text_at(vector, "variant"));
		if (json_object_get(json_object_get(vector, "counts"), "slots"))
			check_vector(vector, "programmable");
		checked++;
	}
	assert_true(checked >= 40);
}

TEST(impossible_counts_are_told_from_noisy_ones)
{
#define GOLDEN(slots, retired, front, back, more)                                                                      \
	"goldencove/events", "{\"slots\": " #slots ", \"UOPS_RETIRED.SLOTS\": " #retired                               \
			     ", \"INT_MISC.UOP_DROPPING\": 0, \"IDQ_UOPS_NOT_DELIVERED.CORE\": " #front                \
			     ", \"TOPDOWN.BACKEND_BOUND_SLOTS\": " #back more "}"
#define ATOM(back)                                                                                                     \
	"skymont/events", "{\"CPU_CLK_UNHALTED.CORE\": 100, \"TOPDOWN_RETIRING.ALL\": 200, \"TOPDOWN_FE_BOUND.ALL\": " \
			  "100, \"TOPDOWN_BAD_SPECULATION.ALL\": 100, \"TOPDOWN_BE_BOUND.ALL\": " #back "}"
	static const struct {
		const char *model, *counts;
		bool are_estimates;
		const char *flaw;
	} cases[] = {
		{ GOLDEN(1000, 300, 200, 400, ""), false, NULL },
		{ GOLDEN(1000, 1000, 0, 0, ""), false, NULL },
		{ GOLDEN(0, 300, 200, 400, ""), true, "no slots" },
		{ GOLDEN(1000, 0, 0, 0, ""), true, "nothing was retired" },
		{ GOLDEN(1000, 2000, 0, 0, ""), true, "more was retired" },
		{ GOLDEN(1000, 300, 200, 1500, ""), true, "far outside" },
		{ GOLDEN(1000, 300, 0, 0, ""), true, "no stall" },
		{ GOLDEN(1000, 400, 400, 400, ""), false, "do not add up" },
		{ GOLDEN(1000, 400, 400, 400, ""), true, NULL },
		{ GOLDEN(1000, 300, 200, 400, ", \"TOPDOWN.MEMORY_BOUND_SLOTS\": 420"), false, NULL },
		{ GOLDEN(1000, 300, 200, 400, ", \"TOPDOWN.MEMORY_BOUND_SLOTS\": 900"), true, "level 2" },
		{ ATOM(400), false, NULL },
		{ ATOM(0), true, "do not add up" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		json_auto_t *counts = NULL;
		double shares[NODE_COUNT];
		assert_ok(json_parse(cases[i].counts, strlen(cases[i].counts), &counts));
		const struct topdown_model *model = topdown_model_named(cases[i].model);
		struct count_source source = { count_in_vector, counts };
		topdown_evaluate(model, 2, source, shares);
		const char *flaw = topdown_flaw(model, source, shares, cases[i].are_estimates);
		if (cases[i].flaw ? !flaw || !strstr(flaw, cases[i].flaw) : flaw != NULL)
			fail_msg("%s: %s", cases[i].counts, flaw ? flaw : "no flaw");
	}
}

struct encoding {
	char *families, *event, *libpfm_name;
	uint64_t config;
};

static struct encoding *read_encodings(char **text)
{
	struct encoding *encodings = NULL;
	assert_ok(file_read("testdata/topdown-encodings.txt", text, NULL));
	char *rest = *text;
	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		struct encoding encoding = { .families = strsep(&line, " ") };
		encoding.event = strsep(&line, " ");
		if (*encoding.families == '#')
			continue;
		encoding.config = strtoull(line, &line, 16);
		encoding.libpfm_name = *line ? line + 1 : NULL;
		arrput(encodings, encoding);
	}
	return encodings;
}

static bool is_for(const struct encoding *encoding, const char *model)
{
	for (const char *family = encoding->families; *family; family += strspn(family, ",")) {
		size_t length = strcspn(family, ",");
		if (!strncmp(model, family, length))
			return true;
		family += length;
	}
	return false;
}

TEST(every_event_has_its_makers_code)
{
	SCOPED(free) char *text = NULL;
	SCOPED(array_free) struct encoding *encodings = read_encodings(&text);
	for (const struct topdown_model *model = topdown_models; model->name; model++) {
		SCOPED(array_free) const struct term **terms = topdown_events(model, 2);
		assert_true(arrlen(terms) >= 4);
		FOR_EACH(term, terms) {
			uint64_t expected = 0;
			FOR_EACH(encoding, encodings)
				if (is_for(encoding, model->name) && text_equal(encoding->event, (*term)->text))
					expected = encoding->config;
			if ((*term)->config != expected)
				fail_msg("%s: %s", model->name, (*term)->text);
		}
	}
}

// This covers the top-down names that libpfm 4.13 gets wrong, which lib/counter mends.
TEST(libpfm_gives_the_same_codes)
{
	enum { PRIVILEGE_AND_ENABLE_BITS = 0x530000 };
	SCOPED(free) char *text = NULL;
	SCOPED(array_free) struct encoding *encodings = read_encodings(&text);
	size_t checked = 0;
	if (arch.elf_machine != EM_X86_64)
		skip(); // libpfm is built with the tables of its own architecture only.
	setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
	FOR_EACH(encoding, encodings) {
		struct perf_event_attr attr = { 0 };
		SCOPED(free) char *canonical = NULL;
		if (!encoding->libpfm_name || failed(vendor_encode(encoding->libpfm_name, &attr, &canonical)) ||
		    !canonical)
			continue; // An older libpfm lacks some CPUs.
		if ((attr.config & ~(uint64_t)PRIVILEGE_AND_ENABLE_BITS) != encoding->config)
			fail_msg("%s is %#llx", encoding->libpfm_name, attr.config);
		checked++;
	}
	assert_true(checked >= 40);
}

TEST(cpus_get_their_own_model_or_none)
{
	static const struct {
		const char *cpuinfo, *pmu, *model;
		bool smt, watchdog;
	} cases[] = {
		{ "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: x", "cpu", "skylake/thread",
		  true, true },
		{ "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 60", "cpu", "haswell/solo", false, false },
		{ "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 151", "cpu_core", "goldencove/programmable", true,
		  false },
		{ "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 151", "cpu_atom", "gracemont/events", true, false },
		{ "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 204", "cpu_atom", "darkmont/events", false, false },
		{ "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 221", "cpu", "darkmont/events", false, false },
		{ "vendor_id: GenuineIntel\ncpu family: 18\nmodel: 1", "cpu_core", "coyotecove/programmable", false,
		  false },
		{ "vendor_id: GenuineIntel\ncpu family: 18\nmodel: 3", "cpu_atom", "arcticwolf/events", false, false },
		{ "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 143", "cpu_atom", NULL, false, false },
		{ "vendor_id: AuthenticAMD\ncpu family: 26\nmodel: 80", "cpu", "zen6/watchdog", true, true },
		{ "vendor_id: AuthenticAMD\ncpu family: 26\nmodel: 215", "cpu", "zen5/events", true, false },
		{ "vendor_id: AuthenticAMD\ncpu family: 26\nmodel: 216", "cpu", "zen6/events", true, false },
		{ "CPU implementer: 0x41\nCPU part: 0xd8e", "armv8", "neoverse-n3/events", false, false },
		{ "CPU implementer: 0x41\nCPU part: 0xd84", "armv8", "neoverse-v3/events", false, false },
		{ "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 26", "cpu", NULL, false, false },
		{ "vendor_id: AuthenticAMD\ncpu family: 25\nmodel: 17", "cpu", "zen4/watchdog", true, true },
		{ "vendor_id: AuthenticAMD\ncpu family: 25\nmodel: 1", "cpu", NULL, true, false },
		{ "vendor_id: AuthenticAMD\ncpu family: 26\nmodel: 2", "cpu", "zen5/events", true, false },
		{ "CPU implementer: 0x41\nCPU variant: 0x0\nCPU part: 0xd49\nCPU revision: 0", "armv8",
		  "neoverse-n2-r0p0/events", false, false },
		{ "CPU implementer: 0x41\nCPU variant: 0x0\nCPU part: 0xd49\nCPU revision: 3", "armv8",
		  "neoverse-n2-r0p3/events", false, false },
		{ "CPU implementer: 0x41\nCPU variant: 0x3\nCPU part: 0xd0c\nCPU revision: 1", "armv8", NULL, false,
		  false },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct cpu_identity cpu = { .pmu = cases[i].pmu, .smt = cases[i].smt, .watchdog = cases[i].watchdog };
		const struct topdown_model *model = NULL;
		cpu_identify(cases[i].cpuinfo, &cpu);
		assert_int_equal(failed(topdown_model_for(&cpu, &model)), !cases[i].model);
		assert_ptr_equal(model, topdown_model_named(cases[i].model));
	}
}

RUN_TESTS(cmocka_unit_test(formulas_follow_arithmetic), cmocka_unit_test(bad_formulas_say_where),
	  cmocka_unit_test(every_vector_is_reproduced), cmocka_unit_test(impossible_counts_are_told_from_noisy_ones),
	  cmocka_unit_test(every_event_has_its_makers_code), cmocka_unit_test(libpfm_gives_the_same_codes),
	  cmocka_unit_test(cpus_get_their_own_model_or_none))
