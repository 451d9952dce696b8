// A profile, through all that the commands do with one.
#include "fuzz.h"

#include "base/file.h"
#include "profile/merge.h"
#include "profile/read.h"
#include "profile/write.h"
#include "report/annotation/annotation.h"
#include "report/annotation/annotation_formats.h"
#include "report/common/order.h"
#include "report/formats.h"

#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>

static struct profile *load(const void *data, size_t size)
{
	SCOPED(descriptor_close) int fd = memfd_create("profile", 0);
	SCOPED(free) char *path = text_format("/proc/self/fd/%d", fd);
	struct profile *profile = NULL;
	REQUIRE(write(fd, data, size) == (ssize_t)size);
	refused(profile_load(path, &profile));
	return profile;
}

static void write_reports(const struct profile *profile, const struct comparison *comparison, struct style style)
{
	static const char *const budgets[] = { "[*]:calls>1", "instructions/unit>1", "work[(others)]:time/max>1us",
					       "time>1us",    "instructions/call>5", "*[a*]:instructions/unit>1%",
					       "time>1%",     "instructions/call>0%" };
	struct limit *limits = NULL;
	SCOPED(array_free) struct gate_result *gates = NULL;
	for (size_t i = 0; i < (comparison ? COUNT_OF(budgets) : 5); i++)
		REQUIRE(!limit_parse(budgets[i], arraddnptr(limits, 1)));
	refused(gates_apply(limits, profile, comparison, &gates));
	struct report report = {
		profile, comparison, gates, .style = style, .as_tree = style.color, .shows_notes = true
	};
	for (const struct format *format = formats; format->name; format++) {
		SCOPED(free) char *text = NULL;
		size_t size;
		FILE *stream = open_memstream(&text, &size);
		format->write(&report, stream);
		fclose(stream);
		if (text_equal(format->name, "json")) {
			json_auto_t *parsed = json_loadb(text, size, 0, NULL);
			REQUIRE(parsed);
		}
	}
	limits_free(limits);
}

// Equal stacks are added up as they are read, and a sum past 64 bits is rightly refused.
static void save_and_load(const struct profile *profile)
{
	SCOPED(free) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	profile_write_json(profile, NULL, stream);
	fclose(stream);
	SCOPED(profile_destroy) struct profile *again = load(text, size);
	REQUIRE(again ? arrlen(again->regions) == arrlen(profile->regions)
		      : profile->samples && profile->samples->count >= 0x1p64);
}

static void annotate(const struct profile *profile, struct annotation_request request, struct style style)
{
	SCOPED(annotation_destroy) struct annotation *annotation = NULL;
	if (refused(annotation_create(profile, request, &annotation)))
		return;
	FILE *stream = fopen("/dev/null", "w");
	for (const struct annotation_format *format = annotation_formats; format->name; format++)
		format->write(annotation, style, stream);
	fclose(stream);
}

static void compare(const struct profile *before, const struct profile *after, struct style style)
{
	SCOPED(comparison_destroy) struct comparison *comparison = NULL;
	if (!refused(comparison_create(before, after, &comparison)))
		write_reports(after, comparison, style);
}

void fuzz_profiles(const uint8_t *data, size_t size)
{
	static struct profile *sound;
	if (!sound)
		REQUIRE(!profile_load("tests/fuzz/seeds/profile.json", &sound));
	SCOPED(profile_destroy) struct profile *profile = load(data, size);
	if (!profile)
		return;
	struct style style = { .width = size % 3 * 50, .color = size & 1, .unicode = size & 2, .verbose = size & 4 };
	refused(report_sort(profile, size & 8 ? "self" : "time", size & 16));
	write_reports(profile, NULL, style);
	save_and_load(profile);
	annotate(profile, (struct annotation_request){ 0 }, style);
	annotate(profile, (struct annotation_request){ "work", "*o*", 0x1002, .stop = 0x1100 }, style);
	compare(size & 32 ? sound : profile, size & 32 ? profile : sound, style);

	SCOPED(profile_destroy) struct profile *sum = load(data, size);
	profile_name_rank(sum, "first");
	profile_name_rank(profile, "second");
	profile_merge(sum, profile);
	profile_merge(sum, sound);
	write_reports(sum, NULL, style);
	annotate(sum, (struct annotation_request){ .region = "work" }, style);
}
