// The limits of docs/limits.md, at each side, and the faults that fuzzing has found.
#include "unit.h"

#include "base/file.h"
#include "binary/gopclntab.h"
#include "binary/jumps.h"
#include "counter/event.h"
#include "metric/formula.h"
#include "profile/profile.h"
#include "profile/read.h"
#include "region/regions.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

// `count` times `format`, in which %zu stands for the number of the turn.
static char *repeated(const char *before, const char *format, size_t count, const char *after)
{
	char *text = NULL;
	size_t size;
	const char *mark = strstr(format, "%zu");
	FILE *stream = open_memstream(&text, &size);
	fputs(before, stream);
	for (size_t i = 0; i < count; i++)
		if (mark)
			fprintf(stream, "%.*s%zu%s", (int)(mark - format), format, i, mark + 3);
		else
			fputs(format, stream);
	fputs(after, stream);
	fclose(stream);
	return text;
}

static struct error *load_profile(const char *members, off_t size)
{
	SCOPED(descriptor_close) int fd = memfd_create("profile", 0);
	SCOPED(free) char *path = text_format("/proc/self/fd/%d", fd);
	SCOPED(profile_destroy) struct profile *profile = NULL;
	dprintf(fd, "{\"format\":\"perforate-profile\",\"version\":1,%s}", members);
	assert_true(!size || ftruncate(fd, size) == 0);
	return profile_load(path, &profile);
}

TEST(a_large_profile_is_refused_unread)
{
	SCOPED(error_free) struct error *err = load_profile("\"regions\":[]", (1 << 30) + 1);
	assert_true(err && strstr(err->hint, "up to 1 GB"));
}

TEST(an_endless_file_is_read_only_to_the_limit)
{
	SCOPED(free) char *data = NULL;
	size_t size, again;
	SCOPED(error_free) struct error *err = file_read_up_to("/dev/zero", 100000, &data, NULL);
	assert_true(err && err->errnum == EFBIG);
	assert_ok(file_read("testdata/profile-v1.json", &data, &size));
	free(TAKE(data));
	assert_ok(file_read_up_to("testdata/profile-v1.json", size, &data, &again));
	assert_int_equal(again, size);
}

TEST(json_nests_200_deep)
{
	for (size_t depth = 199; depth <= 200; depth++) {
		SCOPED(free) char *opening = repeated("\"regions\":[],\"x\":", "[", depth, "");
		SCOPED(free) char *members = repeated(opening, "]", depth, "");
		if (depth == 199)
			assert_ok(load_profile(members, 0));
		else
			assert_error(load_profile(members, 0), "more than 200 deep");
	}
}

TEST(a_profile_has_1000_events_and_ten_million_figures)
{
	SCOPED(free)
	char *events = repeated("\"events\":[", "{\"name\":\"e%zu\"},", 999, "{\"name\":\"time\"}],\"regions\":[");
	SCOPED(free) char *most = repeated(events, "", 0, "]");
	SCOPED(free) char *wide = repeated(events, "{},", 10000, "{}]");
	SCOPED(free) char *listed = repeated("\"events\":[", "{\"name\":\"e%zu\"},", 1000, "0]");
	SCOPED(free) char *unlisted = repeated("\"regions\":[{\"events\":{", "\"e%zu\":{},", 999, "\"f\":{}}}]");
	assert_ok(load_profile(most, 0));
	assert_error(load_profile(wide, 0), "the limit is 10000000 figures");
	assert_error(load_profile(listed, 0), "more than 1000 events");
	assert_error(load_profile(unlisted, 0), "more than 1000 events");
}

TEST(a_bucket_does_not_wrap_round)
{
	struct histogram histogram = { 0 };
	histogram_add(&histogram, 5, UINT64_C(1) << 63);
	histogram_add(&histogram, 5, UINT64_C(1) << 63);
	histogram_add(&histogram, 9, 1);
	assert_near(histogram_quantile(&histogram, 0.5), 5, 0);
	histogram_release(&histogram);
}

static bool find_name(void *lookups, struct formula_name name, double *out)
{
	++*(size_t *)lookups;
	*out = 1;
	return text_equal(name.text, "a") || text_equal(name.text, "b-1-2-3-4-5-6-7-8");
}

TEST(formulas_nest_100_deep_and_take_linear_time)
{
	size_t lookups = 0;
	struct formula_scope scope = { find_name, &lookups };
	double value;
	SCOPED(free) char *opening = repeated("", "(", 99, "a");
	SCOPED(free) char *deep = repeated(opening, ")", 99, "");
	SCOPED(free) char *deeper = text_format("(%s)", deep);
	SCOPED(free) char *differences = repeated("b-1-2-3-4-5-6-7-8", "-a", 1000, "");
	assert_ok(formula_evaluate(deep, scope, &value));
	assert_error(formula_evaluate(deeper, scope, &value), "more than 100 deep");
	assert_ok(formula_evaluate(differences, scope, &value));
	assert_near(value, -999, 0);
	assert_in_range(lookups, 1000, 10000);
}

TEST(a_run_has_500_events)
{
	struct event_list list;
	struct event *event;
	SCOPED(free) char *most = repeated("", "r%zu,", 500, "");
	event_list_init(&list, (struct privilege){ 0 });
	assert_ok(event_list_parse(&list, most, false));
	assert_error(event_list_need(&list, "cycles", &event), "more than 500 events");
	assert_error(event_list_parse(&list, "page-faults", false), "more than 500 events");
	event_list_release(&list);
}

TEST(a_run_has_10000_specs_of_64_kilobytes)
{
	SCOPED(region_set_destroy) struct region_set *set = region_set_create();
	SCOPED(free) char *too_long = repeated("", "f", LONGEST_NAME + 1, "");
	assert_error(region_set_add(set, too_long, NULL), "longer than 65536 bytes");
	assert_ok(region_set_add(set, too_long + 1, NULL));
	while (arrlen(set->requests) < 9999) // Adding each would compare it with all the others.
		arrput(set->requests, ((struct request){ .spec.name = text_copy("") }));
	assert_ok(region_set_add(set, "last", NULL));
	assert_error(region_set_add(set, "one_more", NULL), "more than 10000 regions");
}

TEST(a_glob_does_not_backtrack)
{
	SCOPED(free) char *glob = repeated("", "*a", 200, "*b?");
	SCOPED(free) char *raw = repeated("b", "a", 2000, "");
	struct name name = { .raw = raw };
	struct name_query query;
	name_query_init(&query, glob);
	assert_int_equal(name_match(&name, &query), MATCH_NONE);
	name_query_release(&query);
	name_release(&name);
}

static void assert_stays_mangled(const char *raw)
{
	struct name name = { .raw = raw };
	assert_string_equal(name_signature(&name), raw);
	name_release(&name);
}

// Each parameter is a pair of the one before it.
TEST(a_name_that_doubles_and_doubles_stays_mangled)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	SCOPED(free) char *raw = text_copy("_Z1f1PIiiE");
	for (const char *digit = digits; *digit; digit++)
		text_append(&raw, "S_IS%c_S%c_E", *digit, *digit);
	assert_stays_mangled(raw);
	assert_stays_mangled("_RINvC1a1fFGzzzzzzzz_EuE"); // Binds 10^14 lifetimes.
}

static struct error *open_with_code_at(uint64_t address, struct binary **out)
{
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr segments[2];
	} *image = allocate(1, sizeof *image);
	SCOPED(binary_close) struct binary *self = NULL;
	assert_ok(binary_open("/proc/self/exe", "self", "", &self));
	memcpy(&image->file, self->bytes, sizeof image->file);
	image->file.e_phoff = sizeof image->file;
	image->file.e_phnum = 2;
	image->file.e_shoff = image->file.e_shnum = image->file.e_shstrndx = 0;
	for (size_t i = 0; i < 2; i++)
		image->segments[i] =
			(Elf64_Phdr){ .p_type = PT_LOAD, .p_flags = PF_X, .p_vaddr = i * address, .p_filesz = 64 };
	return binary_from_memory("made-up", image, sizeof *image, out);
}

TEST(segments_may_lie_far_apart_and_not_past_the_last_address)
{
	SCOPED(binary_close) struct binary *bin = NULL;
	assert_error(open_with_code_at(UINT64_MAX - 8, &bin), "damaged");
	assert_ok(open_with_code_at(UINT64_C(1) << 62, &bin));
	assert_true(binary_may_jump_into(bin, (struct span){ 8, 9 }, NULL));
}

TEST(a_go_function_does_not_pass_the_last_address)
{
	uint64_t table[] = {
		0x08010000fffffff1, 1, 0, 0x1000, 0x48, 0, 0, 0, 0x50, 'f', UINT64_C(0x10) << 32, 0x20, 0
	};
	SCOPED(array_free) struct symbol *symbols = NULL;
	gopclntab_read((const uint8_t *)table, sizeof table, 0, &symbols);
	assert_int_equal(arrlen(symbols), 1);
	gopclntab_read((const uint8_t *)table, sizeof table, UINT64_MAX - 8, &symbols);
	assert_int_equal(arrlen(symbols), 1);
}

RUN_TESTS(cmocka_unit_test(a_large_profile_is_refused_unread),
	  cmocka_unit_test(an_endless_file_is_read_only_to_the_limit), cmocka_unit_test(json_nests_200_deep),
	  cmocka_unit_test(a_profile_has_1000_events_and_ten_million_figures),
	  cmocka_unit_test(a_bucket_does_not_wrap_round), cmocka_unit_test(formulas_nest_100_deep_and_take_linear_time),
	  cmocka_unit_test(a_run_has_500_events), cmocka_unit_test(a_run_has_10000_specs_of_64_kilobytes),
	  cmocka_unit_test(a_glob_does_not_backtrack), cmocka_unit_test(a_name_that_doubles_and_doubles_stays_mangled),
	  cmocka_unit_test(segments_may_lie_far_apart_and_not_past_the_last_address),
	  cmocka_unit_test(a_go_function_does_not_pass_the_last_address))
