#include "options.h"

#include "base/text.h"
#include "measure/self_test.h"
#include "profile/caches.h"
#include "report/annotation/annotation_formats.h"
#include "report/formats.h"

#include <getopt.h>

enum { MEASURING = COMMAND_RUN | COMMAND_COMPARE, REPORTING = MEASURING | COMMAND_REPORT, ANY = 0xff };
enum { FIRST_LONG_CODE = 256, MOST_RUNS = 1000000, MOST_MEASURED = 10000, MOST_SLOWEST = 1000 };
enum { LOWEST_FREQUENCY = 10, HIGHEST_FREQUENCY = 20000 };

typedef struct error *(*option_reader)(struct options *options, char *value);

static struct error *read_region(struct options *options, char *value)
{
	arrput(options->measure.specs, value);
	return NULL;
}

static struct error *read_events(struct options *options, char *value)
{
	arrput(options->counting.events, ((struct event_argument){ value, false }));
	return NULL;
}

static struct error *read_group(struct options *options, char *value)
{
	arrput(options->counting.events, ((struct event_argument){ value, true }));
	return NULL;
}

static struct error *read_metric(struct options *options, char *value)
{
	arrput(options->counting.metrics, value);
	return NULL;
}

static struct error *read_output(struct options *options, char *value)
{
	arrput(options->outputs, value);
	return NULL;
}

static struct error *read_limit(struct options *options, char *value)
{
	struct limit limit;
	TRY(limit_parse(value, &limit));
	arrput(options->limits, limit);
	return NULL;
}

static struct error *read_number(const char *value, uint64_t least, uint64_t most, uint64_t *out)
{
	SCOPED(free) char *text = text_trimmed(value, strlen(value));
	if (text_to_u64(text, 10, out) && *out >= least && *out <= most)
		return NULL;
	return error_hint(error_new("'%s' will not do", value), "give a whole number from %ju to %ju", (uintmax_t)least,
			  (uintmax_t)most);
}

static struct error *read_repeat(struct options *options, char *value)
{
	return read_number(value, 1, MOST_RUNS, &options->repeat);
}

static struct error *read_warm_up(struct options *options, char *value)
{
	return read_number(value, 0, MOST_RUNS, &options->warm_up);
}

static struct error *read_skip(struct options *options, char *value)
{
	return read_number(value, 0, INT64_MAX, &options->measure.skip);
}

static struct error *read_by(struct options *options, char *value)
{
	arrput(options->measure.values.options, ((struct value_option){ VALUE_BY, value }));
	return NULL;
}

static struct error *read_per(struct options *options, char *value)
{
	arrput(options->measure.values.options, ((struct value_option){ VALUE_PER, value }));
	return NULL;
}

static struct error *read_show(struct options *options, char *value)
{
	arrput(options->measure.values.options, ((struct value_option){ VALUE_SHOW, value }));
	return NULL;
}

static struct error *read_slowest(struct options *options, char *value)
{
	return read_number(value, 1, MOST_SLOWEST, &options->measure.values.slowest);
}

static struct error *read_timeline_limit(struct options *options, char *value)
{
	return read_number(value, 1, INT32_MAX, &options->timeline_limit);
}

// A list as pidof, pgrep or a person writes it.
static struct error *read_pid(struct options *options, char *value)
{
	static const char separators[] = ", \t\r\n";
	if (!value[strspn(value, separators)])
		return error_hint(error_new("no process id is given"),
				  "if it comes from pidof or pgrep, that found none");
	for (const char *at = value; *(at += strspn(at, separators)); at += strcspn(at, separators)) {
		SCOPED(free) char *word = text_copy_part(at, strcspn(at, separators));
		uint64_t pid = 0;
		TRY(read_number(word, 1, INT32_MAX, &pid));
		arrput(options->measure.pids, (pid_t)pid);
	}
	return NULL;
}

static struct error *read_topdown(struct options *options, char *value)
{
	uint64_t level = 1;
	if (value)
		TRY(read_number(value, 1, 2, &level));
	options->counting.topdown_level = (int)level;
	return NULL;
}

static struct error *read_seconds(const char *value, double *out)
{
	static const struct {
		const char *suffix;
		double seconds;
	} units[] = { { "", 1 },      { "s", 1 },  { "ms", 1e-3 }, { "us", 1e-6 },
		      { "ns", 1e-9 }, { "m", 60 }, { "min", 60 },  { "h", 3600 } };
	char *end;
	double number = strtod(value, &end);
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		*out = number * units[i].seconds;
		if (text_equal(end + strspn(end, " "), units[i].suffix) && number > 0 && *out < 1e9)
			return NULL;
	}
	return error_hint(error_new("'%s' is not a length of time", value),
			  "write seconds, or a number with ns, us, ms, s, m or h");
}

static struct error *read_duration(struct options *options, char *value)
{
	return read_seconds(value, &options->measure.duration);
}

static struct error *read_over(struct options *options, char *value)
{
	double seconds = 0;
	TRY(read_seconds(value, &seconds));
	options->measure.sampling.over = GREATER((uint64_t)(seconds * 1e9 + 0.5), UINT64_C(1));
	return NULL;
}

static struct error *read_scope(struct options *options, char *value)
{
	options->measure.process_scope = !strcasecmp(value, "process");
	if (options->measure.process_scope || !strcasecmp(value, "thread"))
		return NULL;
	return error_hint(error_new("there is no scope '%s'", value), "the scopes are thread and process");
}

static struct error *read_engine(struct options *options, char *value)
{
	static const char *const names[] = { [ENGINE_AUTO] = "auto", [ENGINE_PATCH] = "patch", [ENGINE_TRAP] = "trap" };
	for (options->measure.engine = 0; options->measure.engine < COUNT_OF(names); options->measure.engine++)
		if (!strcasecmp(value, names[options->measure.engine]))
			return NULL;
	return error_hint(error_new("there is no engine '%s'", value), "the engines are auto, patch and trap");
}

static struct error *read_measured_count(struct options *options, char *value)
{
	return read_number(value, 1, MOST_MEASURED, &options->measured_count);
}

static struct error *read_frequency(struct options *options, char *value)
{
	return read_number(value, LOWEST_FREQUENCY, HIGHEST_FREQUENCY, &options->measure.sampling.frequency);
}

static struct error *read_sampler(struct options *options, char *value)
{
	static const char *const names[] = {
		[SAMPLING_AUTO] = "auto", [SAMPLING_PERF] = "perf", [SAMPLING_PTRACE] = "ptrace"
	};
	enum sampling_method *method = &options->measure.sampling.method;
	for (*method = 0; *method < COUNT_OF(names); ++*method)
		if (!strcasecmp(value, names[*method]))
			return NULL;
	return error_hint(error_new("there is no sampler '%s'", value), "the samplers are auto, perf and ptrace");
}

static struct error *read_cpus(struct options *options, char *value)
{
	options->counting.cpus = &options->cpus;
	if (cpu_list_parse(value, &options->cpus))
		return NULL;
	return error_hint(error_new("'%s' is not a list of CPUs", value), "write it as in 2, 0-3 or 0,2");
}

static struct error *read_simulate(struct options *options, char *value)
{
	(void)value;
	if (!options->counting.simulates)
		options->measure.caches = default_caches;
	options->counting.in_software = options->counting.simulates = true;
	return NULL;
}

static struct error *read_caches(struct options *options, char *value)
{
	TRY(read_simulate(options, NULL));
	return caches_parse(value, &options->measure.caches);
}

static struct error *read_format(struct options *options, char *value)
{
	if (options->command == COMMAND_ANNOTATE)
		return annotation_format_named(value, &options->annotation_format);
	return format_named(value ? value : "csv", &options->format);
}

static struct error *read_address(const char *value, uint64_t *out)
{
	if (text_to_u64(value, 16, out))
		return NULL;
	return error_hint(error_new("'%s' is not an address", value), "write it in hexadecimal, as in 0x1130");
}

static struct error *read_start(struct options *options, char *value)
{
	return read_address(value, &options->annotation.start);
}

static struct error *read_stop(struct options *options, char *value)
{
	TRY(read_address(value, &options->annotation.stop));
	return options->annotation.stop ? NULL
					: error_hint(error_new("no code lies before address 0"),
						     "give the address after the last to show");
}

static struct error *read_self_test(struct options *options, char *value)
{
	return self_test_choose(value, &options->self_test);
}

static struct error *read_help(struct options *options, char *value)
{
	options->help = true;
	options->full_help = value;
	return NULL;
}

static struct error *ignore(struct options *options, char *value)
{
	(void)options;
	(void)value;
	return NULL;
}

// Without a reader, the value or `true` is stored at the offset.
#define STORE(member) NULL, offsetof(struct options, member)
#define READ(reader) reader, 0

static const struct option_facts {
	const char *name;
	char letter;
	const char *value; // In brackets if it is optional; NULL for a flag.
	unsigned commands;
	option_reader read;
	size_t offset;
	const char *help;
} table[] = {
	{ "region", 'r', "SPEC", MEASURING | COMMAND_HOT, READ(read_region), "what to measure (many)" },
	{ "benchmarks", 0, NULL, MEASURING, STORE(benchmarks), "each benchmark of a suite, per iteration" },
	{ "events", 'e', "LIST", MEASURING | COMMAND_HOT, READ(read_events),
	  "events or @sets to count; +LIST adds to the default" },
	{ "group", 'g', "LIST", MEASURING | COMMAND_HOT, READ(read_group), "events to count at the same time" },
	{ "metric", 0, "NAME=EXPR", MEASURING, READ(read_metric), "a formula over events, time and calls" },
	{ "topdown", 0, "[=LEVEL]", MEASURING, READ(read_topdown), "a top-down breakdown, to level 1 or 2" },
	{ "count", 0, NULL, MEASURING, STORE(counting.in_software), "count instructions exactly, with no PMU" },
	{ "simulate", 0, NULL, MEASURING, READ(read_simulate), "--count, with simulated caches and branches" },
	{ "caches", 0, "SIZES", MEASURING, READ(read_caches), "simulate these, as in l1d=48K:12,ll=32M:16" },
	{ "passes", 0, NULL, MEASURING, STORE(counting.has_passes),
	  "run once for each group of events, to count exactly" },
	{ "kernel", 0, NULL, MEASURING | COMMAND_HOT, STORE(counting.privilege.kernel), "count in the kernel too" },
	{ "hypervisor", 0, NULL, MEASURING, STORE(counting.privilege.hypervisor), "count in the hypervisor too" },
	{ "exclude-user", 0, NULL, MEASURING, STORE(counting.privilege.exclude_user), "do not count in user mode" },
	{ "scope", 0, "SCOPE", MEASURING, READ(read_scope), "count the calling thread, or its whole process" },
	{ "skip", 0, "N", MEASURING, READ(read_skip), "leave out each region's first N calls" },
	{ "by", 0, "VALUE", MEASURING, READ(read_by), "a row for each value of an argument, or each caller" },
	{ "per", 0, "VALUE", MEASURING, READ(read_per), "costs per unit of this value, such as a size" },
	{ "slowest", 0, "N", MEASURING, READ(read_slowest), "keep each region's N slowest calls, with callers" },
	{ "show", 0, "VALUE", MEASURING, READ(read_show), "a value for --slowest, --each and the timeline" },
	{ "each", 0, NULL, COMMAND_RUN, STORE(each), "a row for each call, as it ends" },
	{ "per-thread", 0, NULL, COMMAND_RUN, STORE(measure.per_thread), "a row for each thread" },
	{ "tree", 0, NULL, COMMAND_RUN | COMMAND_REPORT, STORE(tree), "show the regions as they nest" },
	{ "timeline", 0, "FILE", COMMAND_RUN, STORE(timeline), "save every call, for Perfetto" },
	{ "timeline-limit", 0, "MB", COMMAND_RUN, READ(read_timeline_limit),
	  "the most that it may take; 256 by default" },
	{ "pid", 'p', "PID", COMMAND_RUN | COMMAND_HOT, READ(read_pid), "measure running processes; takes a list" },
	{ "children", 0, NULL, COMMAND_RUN | COMMAND_HOT, STORE(measure.with_children),
	  "with -p, also the descendants that exist already" },
	{ "duration", 0, "TIME", COMMAND_RUN | COMMAND_HOT, READ(read_duration), "let it go after this long" },
	{ "repeat", 'n', "N", MEASURING, READ(read_repeat), "run N times, and give medians" },
	{ "warmup", 0, "N", MEASURING, READ(read_warm_up), "first run N times unrecorded" },
	{ "prepare", 0, "CMD", MEASURING | COMMAND_HOT, STORE(prepare), "a shell command to run before each run" },
	{ "input", 0, "FILE", MEASURING | COMMAND_HOT, STORE(measure.input), "the program's stdin, for each run" },
	{ "cpu", 0, "LIST", MEASURING | COMMAND_HOT, READ(read_cpus), "pin the program to these CPUs" },
	{ "no-aslr", 0, NULL, MEASURING | COMMAND_HOT, STORE(measure.fixed_addresses),
	  "give the program the same addresses each run" },
	{ "engine", 0, "NAME", MEASURING | COMMAND_HOT, READ(read_engine),
	  "auto or patch for jumps; trap for breakpoints" },
	{ "dry-run", 0, NULL, COMMAND_RUN, STORE(dry_run), "print the sites and the counter plan, and stop" },
	{ "ignore-missing-regions", 0, NULL, MEASURING, STORE(measure.ignore_missing),
	  "a region that is not found is no error" },
	{ "exclude-clones", 0, NULL, MEASURING | COMMAND_HOT, STORE(measure.exclude_clones),
	  "leave out the compiler's clones of a function" },
	{ "range-inner-delim", 0, "S", MEASURING | COMMAND_HOT, STORE(measure.delimiter),
	  "what stands between the ends of a range" },
	{ "measure", 0, "N", COMMAND_HOT, READ(read_measured_count),
	  "then measure the hottest N exactly, in a second run" },
	{ "over", 0, "TIME", COMMAND_HOT, READ(read_over), "with -r, only calls that took longer than this" },
	{ "frequency", 'F', "HZ", COMMAND_HOT, READ(read_frequency),
	  "samples a second of each thread; 1000 by default" },
	{ "sampler", 0, "NAME", COMMAND_HOT, READ(read_sampler), "perf, ptrace, or auto for the first that works" },
	{ "fail-if", 0, "LIMIT", REPORTING, READ(read_limit), "exit 1 past [REGION:]EVENT[/call|/p99]>N[%] (many)" },
	{ "baseline", 0, "FILE", COMMAND_RUN, STORE(baseline), "compare the run with this saved profile" },
	{ "function", 0, "NAME", COMMAND_ANNOTATE, STORE(annotation.function),
	  "only this function; a glob, or NAME@FILE" },
	{ "start", 0, "ADDR", COMMAND_ANNOTATE, READ(read_start), "only the code from this address" },
	{ "stop", 0, "ADDR", COMMAND_ANNOTATE, READ(read_stop), "only the code before this address" },
	{ "output", 'o', "FILE", REPORTING | COMMAND_ANNOTATE | COMMAND_HOT, READ(read_output),
	  "save the result (many); - is stdout; %p %h %r" },
	{ "format", 0, "NAME", REPORTING | COMMAND_FUNCTIONS | COMMAND_ANNOTATE | COMMAND_HOT, READ(read_format),
	  "table, json, csv, markdown, html, junit, ..." },
	{ "csv", 0, NULL, REPORTING | COMMAND_FUNCTIONS, READ(read_format), "the same as --format csv" },
	{ "sort-key", 0, "KEY", COMMAND_RUN | COMMAND_REPORT | COMMAND_ANNOTATE, STORE(sort_key),
	  "name, calls, time, self or an event" },
	{ "reverse-sort", 0, NULL, COMMAND_RUN | COMMAND_REPORT, STORE(reverse_sort), "sort the other way" },
	{ "no-sort", 0, NULL, COMMAND_RUN | COMMAND_REPORT, STORE(no_sort), "keep the regions in the order given" },
	{ "summary", 's', NULL, COMMAND_RUN, READ(ignore), "sum the calls, which is the default" },
	{ "list", 'l', "KIND", COMMAND_RUN | COMMAND_EVENTS, STORE(list),
	  "list hardware, software, cache or trace events" },
	{ "self-test", 0, "[=PART]", COMMAND_DOCTOR, READ(read_self_test), "check the counters on work of known size" },
	{ "quiet", 'q', NULL, ANY, STORE(quiet), "no table and no notices" },
	{ "verbose", 'V', NULL, ANY, STORE(verbose), "leave nothing out; list files as they load" },
	{ "version", 'v', NULL, ANY, STORE(version), "print the version" },
	{ "help", 'h', "[=all]", ANY, READ(read_help), "print help" },
};

static const char *help_for(const struct option_facts *option, enum command command)
{
	static const struct {
		enum command command;
		const char *name, *help;
	} special[] = {
		{ COMMAND_ANNOTATE, "format", "table, dot, callgrind or folded" },
		{ COMMAND_ANNOTATE, "sort-key", "rank by this event, such as sim-l1d-misses" },
		{ COMMAND_HOT, "format", "table, json, folded or html" },
		{ COMMAND_HOT, "region", "sample only while this is open (many)" },
		{ COMMAND_HOT, "events", "events or @sets for --measure to count" },
		{ COMMAND_HOT, "kernel", "sample time in the kernel too" },
	};
	for (size_t i = 0; i < COUNT_OF(special); i++)
		if (special[i].command == command && text_equal(special[i].name, option->name))
			return special[i].help;
	return option->help;
}

struct option_summary *options_of(enum command command)
{
	struct option_summary *summaries = NULL;
	for (const struct option_facts *option = table; option < table + COUNT_OF(table); option++)
		if (option->commands & command)
			arrput(summaries, ((struct option_summary){ option->name, option->letter, option->value,
								    help_for(option, command) }));
	return summaries;
}

void options_list(enum command command, FILE *stream)
{
	for (const struct option_facts *option = table; option < table + COUNT_OF(table); option++) {
		const char *value = option->value ? option->value : "";
		SCOPED(free)
		char *name = text_format("--%s%s%s", option->name, *value && *value != '[' ? " " : "", value);
		if (option->commands & command)
			fprintf(stream, "  %c%c %-22s  %s\n", option->letter ? '-' : ' ',
				option->letter ? option->letter : ' ', name, help_for(option, command));
	}
}

static struct error *unknown_option(const char *word)
{
	SCOPED(free) char *typed = text_copy_part(word + strspn(word, "-"), strcspn(word + strspn(word, "-"), "="));
	struct suggestions suggestions = { .typed = typed };
	for (size_t i = 0; i < COUNT_OF(table) && strlen(typed) > 1; i++)
		suggestions_offer(&suggestions, table[i].name);
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	if (nearest)
		text_replace(&nearest, " '", " '--");
	return error_hint(error_new("unknown option '%s'", word), "%s",
			  nearest ? nearest : "`perforate --help=all` lists the options");
}

static struct error *apply(struct options *options, const struct option_facts *option, char *value)
{
	void *member = (char *)options + option->offset;
	if (!(option->commands & options->command))
		return error_hint(error_new("--%s does not apply to this command", option->name),
				  "add --help to see the options that do");
	if ((option->commands & ~(unsigned)COMMAND_HOT) == MEASURING)
		options->measuring_option = option->name;
	if (option->read) {
		struct error *err = option->read(options, value);
		return err && option->read != read_limit ? error_context(err, "--%s", option->name) : err;
	}
	if (option->value)
		*(char **)member = value;
	else
		*(bool *)member = true;
	return NULL;
}

static const struct option_facts *option_with_code(int code)
{
	for (size_t i = 0; i < COUNT_OF(table); i++)
		if (code == FIRST_LONG_CODE + (int)i || (code && code == table[i].letter))
			return &table[i];
	return NULL;
}

// getopt takes abbreviations, which a later option could make ambiguous in someone's script.
static bool is_spelled_out(const struct option_facts *option, const char *word)
{
	return strcspn(word + strlen("--"), "=") == strlen(option->name);
}

static struct error *read_next(struct options *options, char **argv, int code)
{
	const char *word = argv[optind - 1 - (optarg && optarg == argv[optind - 1])];
	const struct option_facts *option = option_with_code(code == ':' || code == '?' ? optopt : code);
	if (!option)
		return unknown_option(optopt ? (const char[]){ '-', (char)optopt, '\0' } : word);
	if (code == ':')
		return error_hint(error_new("--%s needs a value", option->name), "write --%s %s", option->name,
				  option->value);
	if (code == '?')
		return error_hint(error_new("--%s takes no value", option->name), "write --%s alone", option->name);
	return code >= FIRST_LONG_CODE && !is_spelled_out(option, word) ? unknown_option(word)
									: apply(options, option, optarg);
}

// Where programs follow, their own options must be left alone.
static bool ends_at_first_operand(enum command command, int argc, char **argv)
{
	for (int i = 1; i < argc && command == COMMAND_COMPARE; i++)
		if (text_equal(argv[i], ":::"))
			return true;
	return command == COMMAND_RUN || command == COMMAND_HOT;
}

struct error *options_parse(enum command command, int argc, char **argv, struct options *options)
{
	struct option longs[COUNT_OF(table) + 1] = { 0 };
	SCOPED(free) char *letters = text_copy(ends_at_first_operand(command, argc, argv) ? "+:" : ":");
	*options = (struct options){ .command = command, .repeat = 1 };
	for (size_t i = 0; i < COUNT_OF(table); i++) {
		int argument = !table[i].value		? no_argument
			       : *table[i].value == '[' ? optional_argument
							: required_argument;
		longs[i] = (struct option){ table[i].name, argument, NULL, FIRST_LONG_CODE + (int)i };
		if (table[i].letter)
			text_append(&letters, "%c%s", table[i].letter, argument == required_argument ? ":" : "");
	}
	for (int code; optopt = 0, (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;)
		TRY(read_next(options, argv, code));
	options->operands = argv + optind;
	options->operand_count = (size_t)(argc - optind);
	return NULL;
}

void options_release(struct options *options)
{
	arrfree(options->measure.specs);
	arrfree(options->measure.pids);
	arrfree(options->measure.values.options);
	arrfree(options->counting.events);
	arrfree(options->counting.metrics);
	arrfree(options->outputs);
	limits_free(options->limits);
}
