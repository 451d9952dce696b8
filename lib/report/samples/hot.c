#include "report/samples/hot.h"

#include "base/text.h"
#include "profile/jit_names.h"
#include "report/common/grid.h"
#include "report/common/numbers.h"

enum { MOST_BY_SELF = 15, MOST_BY_TOTAL = 8, WIDEST_PADDED = 44, FEW_SAMPLES = 100, ADVICE_INDENT = 6 };

static char *shell_word(const struct sampled_function *function)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:@/+-,%=";
	SCOPED(free) char *name = text_printable(function->name);
	if (function->is_no_spec || !name[strspn(name, plain)])
		return TAKE(name);
	text_replace(&name, "'", "'\\''");
	return text_format("'%s'", name);
}

static struct short_text show_share(const struct samples *samples, double count, struct style style)
{
	struct short_text words;
	snprintf(words.text, sizeof words.text, "%5.1f%% %s%4.1f", 100 * count / samples->count,
		 style.unicode ? "±" : "+-", 100 * samples_error(samples, count));
	return words;
}

static bool names_its_file(const struct sampled_function *function)
{
	const char *at = strrchr(function->name, '@');
	if (function->is_no_spec)
		return !text_equal(function->file, JIT_FILE);
	return at && text_equal(at + 1, path_base(function->file));
}

bool lacks_perf_map(const struct sampled_function *function)
{
	return !function->file && text_equal(function->name, SAMPLED_WITHOUT_MAP);
}

// A name is never shortened, as it is there to be pasted.
static void write_ranking(const struct report *report, const struct sampled_function **functions, size_t name_width,
			  const char *title, FILE *stream)
{
	const struct samples *samples = report->profile->samples;
	struct style unlimited = report->style;
	const char *error_room = report->style.unicode ? "      " : "       ";
	SCOPED(free)
	char *head = text_format("    self%s    total%s   %-*s  file", error_room, error_room, (int)name_width, title);
	unlimited.width = 0;
	fputc('\n', stream);
	write_line(head, TONE_BOLD, unlimited, stream);
	FOR_EACH(each, functions) {
		const struct sampled_function *function = *each;
		SCOPED(free) char *name = shell_word(function);
		SCOPED(free) char *file = text_printable(function->file ? path_base(function->file) : "");
		SCOPED(free)
		char *line = text_format("  %s   %s   %s", show_share(samples, function->self, report->style).text,
					 show_share(samples, function->total, report->style).text, name);
		int padding = (int)(name_width - LESSER(name_width, text_width(name))) + 2;
		size_t width = text_width(line) + (size_t)padding + text_width(file);
		if (*file && !names_its_file(function) && (!report->style.width || width <= report->style.width))
			text_append(&line, "%*s%s", padding, "", file);
		fprintf(stream, "%s\n", line);
		if (lacks_perf_map(function))
			write_paragraph(PERF_MAP_ADVICE, ADVICE_INDENT, TONE_DIM, report->style, stream);
	}
}

static int compare_totals(const void *left, const void *right)
{
	const struct sampled_function *a = *(const struct sampled_function *const *)left,
				      *b = *(const struct sampled_function *const *)right;
	return a->total != b->total ? ORDER(b->total, a->total) : ORDER(a, b);
}

// Every thread begins in these, so they would head any list by total.
static bool starts_threads(const struct sampled_function *function)
{
	static const char *const names[] = {
		"_start", "__libc_start_main", "__libc_start_call_main", "start_thread", "clone", "__clone",
		"clone3", "__clone3",	       "runtime.goexit"
	};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(function->name, names[i]))
			return true;
	return false;
}

static bool is_notable_caller(const struct samples *samples, const struct sampled_function *function)
{
	return function->total > 2 * function->self && function->total >= samples->count / 100 &&
	       !starts_threads(function);
}

static size_t widest_name(const struct sampled_function **functions, size_t widest)
{
	FOR_EACH(function, functions) {
		SCOPED(free) char *name = shell_word(*function);
		widest = text_width(name) <= WIDEST_PADDED ? GREATER(widest, text_width(name)) : widest;
	}
	return widest;
}

static void write_rankings(const struct report *report, FILE *stream)
{
	static const char self_title[] = "function", total_title[] = "others, by total";
	const struct samples *samples = report->profile->samples;
	SCOPED(array_free) const struct sampled_function **by_self = NULL;
	SCOPED(array_free) const struct sampled_function **by_total = NULL;
	bool all = report->style.verbose;
	FOR_EACH(function, samples->functions) {
		if (function->self > 0 && (all || arrlen(by_self) < MOST_BY_SELF))
			arrput(by_self, function);
		else if (all || is_notable_caller(samples, function))
			arrput(by_total, function);
	}
	SORT(by_total, compare_totals);
	while (!all && arrlen(by_total) > MOST_BY_TOTAL)
		(void)arrpop(by_total);
	size_t width = widest_name(by_self, widest_name(by_total, strlen(total_title)));
	write_ranking(report, by_self, width, self_title, stream);
	if (by_total)
		write_ranking(report, by_total, width, total_title, stream);
}

char *slow_calls_remark(const struct samples *samples)
{
	if (!(samples->over > 0 && samples->slow_calls > 0))
		return NULL;
	return text_format("%s of %s call%s took longer than %s, and the samples of the others are left out.",
			   show_count(samples->slow_calls).text, show_count(samples->calls).text,
			   samples->calls == 1 ? "" : "s", show_value(samples->over, "ns").text);
}

static void write_summary(const struct report *report, FILE *stream)
{
	const struct samples *samples = report->profile->samples;
	SCOPED(free) char *regions = samples->regions ? strings_join(samples->regions, " or ") : NULL;
	SCOPED(free)
	char *text = text_format("%s sample%s of %s", show_count(samples->count).text, samples->count == 1 ? "" : "s",
				 samples->in_kernel ? "user and kernel time" : "user time");
	if (regions)
		text_append(&text, " while %s was open", regions);
	text_append(&text, ", at %s Hz by %s", show_count(samples->frequency).text, samples->method);
	write_paragraph(text, 0, TONE_DIM, report->style, stream);
	SCOPED(free) char *remark = slow_calls_remark(samples);
	if (remark)
		write_paragraph(remark, 0, TONE_PLAIN, report->style, stream);
}

char **sampling_warnings(const struct samples *samples)
{
	char **doubts = NULL;
	if (samples->slow_calls == 0 && samples->calls > 0)
		arrput(doubts,
		       text_format(
			       "No call took longer than %s, of the %s made, so there are no samples; lower --over.",
			       show_value(samples->over, "ns").text, show_count(samples->calls).text));
	else if (samples->calls == 0)
		arrput(doubts, text_copy("No call was made, so there are no samples."));
	else if (samples->count < FEW_SAMPLES)
		arrput(doubts, text_format("%s. Only time on a CPU%s is sampled: give the program more work, or raise "
					   "--frequency.",
					   samples->count > 0 ? "So few samples tell little" : "There are no samples",
					   samples->in_kernel ? "" : ", and without --kernel only user time,"));
	if (samples->lost > 0)
		arrput(doubts, text_format("%s more samples were lost, as perforate fell behind; lower --frequency.",
					   show_count(samples->lost).text));
	if (samples->brief_time / 1e9 * samples->frequency > fmax(samples->count / 20, 10))
		arrput(doubts, text_format("%s threads or processes ended too soon to be sampled, so the shares lack "
					   "most of their %s on a CPU; raise --frequency, or measure their functions "
					   "with -r.",
					   show_count(samples->brief_threads).text,
					   show_value(samples->brief_time, "ns").text));
	if (samples->cut_short > samples->count / 100)
		arrput(doubts,
		       text_format("%.0f%% of the stacks could not be followed to their end, so callers' totals are "
				   "too low.%s",
				   100 * samples->cut_short / samples->count,
				   text_equal(samples->method, "perf-event")
					   ? " If they are deep, --sampler=ptrace reads all of them."
					   : ""));
	return doubts;
}

static void write_legend(const struct report *report, FILE *stream)
{
	bool has_jit_code = false;
	FOR_EACH(function, report->profile->samples->functions)
		has_jit_code |= function->file && text_equal(function->file, JIT_FILE);
	SCOPED(free)
	char *text = text_format("Shares have 95%% intervals, in points. Paste a name after -r to measure it%s.",
				 has_jit_code ? ", unless it is of JIT code" : "");
	write_paragraph(text, 0, TONE_DIM, report->style, stream);
}

void write_samples(const struct report *report, FILE *stream)
{
	const struct samples *samples = report->profile->samples;
	if (!samples)
		return;
	write_summary(report, stream);
	SCOPED(strings_free) char **doubts = sampling_warnings(samples);
	if (samples->count > 0)
		write_rankings(report, stream);
	fputc('\n', stream);
	if (samples->count > 0)
		write_legend(report, stream);
	FOR_EACH(doubt, doubts)
		write_paragraph(*doubt, 0, TONE_WARNING, report->style, stream);
}
