#include "complete.h"
#include "words.h"

#include "arch/translate.h"
#include "base/text.h"
#include "counter/inventory.h"
#include "measure/program.h"
#include "region/catalog.h"
#include "report/annotation/annotation_formats.h"
#include "report/formats.h"

#include <unistd.h>

// What the words say about the one at the cursor.
struct line {
	enum command command;
	struct option_summary *options; // array
	const char *word;
	size_t kept;			     // Of `word`, what comes before the part to complete, such as `--format=`.
	const struct option_summary *option; // Whose value it is, or NULL.
	bool options_ended, follows_separator;
	size_t operands_before;
	const char *program, *pid; // They may come after the cursor.
};

static void begin(const struct line *line, const char *kind)
{
	printf("%s\t%s\n", kind, line->word);
}

static bool fits(void *context, const char *name)
{
	const struct line *line = context;
	return text_starts(name, line->word + line->kept);
}

static void offer(void *context, const char *name, const char *description)
{
	const struct line *line = context;
	SCOPED(free) char *printable = text_printable(name);
	// A name from a file could hold a newline, or an order to the terminal.
	if (fits(context, name) && text_equal(printable, name))
		printf("%.*s%s\t%.*s\n", (int)line->kept, line->word, name, (int)strcspn(description, "\t\n"),
		       description);
}

static void offer_events(struct line *line)
{
	struct event_list list;
	for (size_t i = line->kept; line->word[i]; i++)
		if (strchr(",+{", line->word[i]))
			line->kept = i + 1;
	event_list_init(&list, (struct privilege){ 0 });
	// Trying each of thousands of tracepoints takes too long for a key press.
	for (enum event_kind kind = 0; kind < KIND_COUNT; kind++)
		if (kind != KIND_TRACE || strchr(line->word + line->kept, ':'))
			inventory_list(&list, kind, (struct event_visitor){ fits, offer, line });
	event_list_release(&list);
	if (line->command == COMMAND_EVENTS)
		return;
	offer(line, "time", "wall-clock time");
	for (enum code_event work = CODE_REP_STEPS; arch_can_translate() && work < CODE_EVENT_COUNT; work++)
		offer(line, code_event_names[work], work < CODE_FIRST_SIMULATED ? "with --count" : "with --simulate");
	for (const struct event_set *set = event_sets; set->name; set++) {
		SCOPED(free) char *name = text_format("@%s", set->name);
		offer(line, name, set->members);
	}
}

// The caller frees it. NULL if there is none.
static char *program_path(const struct line *line)
{
	const char *home = getenv("HOME");
	char *path = NULL;
	if (!line->program)
		return line->pid ? text_format("/proc/%.*s/exe", (int)strcspn(line->pid, ", "), line->pid) : NULL;
	if (home && text_starts(line->program, "~/"))
		return text_format("%s%s", home, line->program + 1);
	if (line->command == COMMAND_FUNCTIONS && access(line->program, F_OK) == 0)
		return text_copy(line->program);
	return failed(program_find(line->program, &path)) ? NULL : path;
}

static size_t plain_length(const char *text, const char *also)
{
	size_t length = 0;
	while (text[length] && (text_is_word_character(text[length]) || strchr(also, text[length])))
		length++;
	return length;
}

static void offer_functions(struct line *line)
{
	SCOPED(free) char *path = program_path(line);
	SCOPED(binary_close) struct binary *bin = NULL;
	const char *typed = line->word + line->kept;
	size_t label = plain_length(typed, ".-");
	if (typed[label] == '=' && !text_starts(typed, "operator="))
		line->kept += label + 1;
	if (!path || failed(binary_open(path, path, "", &bin)))
		return;
	unsetenv("DEBUGINFOD_URLS"); // A key press must not wait for a download.
	binary_use_debug_files(bin);
	typed = line->word + line->kept;
	SCOPED(free) char *glob = text_format("%.*s*", (int)plain_length(typed, ""), typed);
	struct catalog_entry *entries = catalog_create(bin, glob);
	FOR_EACH(entry, entries)
		if (entry == entries || !text_equal(entry->name, entry[-1].name))
			offer(line, entry->name, "");
	catalog_free(entries);
}

static bool offer_fixed_choices(struct line *line)
{
	static const struct {
		const char *option;
		unsigned only_for; // Commands.
		const char *values[7];
	} choices[] = {
		{ "engine", 0, { "auto", "patch", "trap" } },
		{ "format", COMMAND_FUNCTIONS, { "table", "json", "csv" } },
		{ "format", COMMAND_HOT, { "table", "json", "folded", "html" } },
		{ "help", 0, { "all" } },
		{ "list", 0, { "hardware", "software", "cache", "trace", "pmu", "vendor" } },
		{ "sampler", 0, { "auto", "perf", "ptrace" } },
		{ "scope", 0, { "thread", "process" } },
		{ "sort-key", COMMAND_RUN | COMMAND_REPORT, { "name", "calls", "time", "self" } },
		{ "topdown", 0, { "1", "2" } },
		{ "self-test", 0, { "counts", "faults", "switches", "turns", "cores", "top-down" } },
	};
	for (size_t i = 0; i < COUNT_OF(choices); i++) {
		if (!text_equal(choices[i].option, line->option->name) ||
		    (choices[i].only_for && !(choices[i].only_for & line->command)))
			continue;
		for (const char *const *value = choices[i].values; *value; value++)
			offer(line, *value, "");
		return true;
	}
	return false;
}

static void offer_formats(struct line *line)
{
	if (line->command == COMMAND_ANNOTATE)
		for (const struct annotation_format *format = annotation_formats; format->name; format++)
			offer(line, format->name, "");
	else
		for (const struct format *format = formats; format->name; format++)
			offer(line, format->name, "");
}

// Those that need no debug information.
static void offer_values(struct line *line)
{
	for (size_t i = line->kept; line->word[i]; i++)
		if (strchr(":(", line->word[i]))
			line->kept = i + 1;
	for (int i = 0; i < 6; i++)
		offer(line, (const char[]){ 'a', 'r', 'g', (char)('0' + i), '\0' }, "an integer argument");
	offer(line, "retval", "the result");
	if (!text_equal(line->option->name, "per"))
		offer(line, "caller", "the function that made the call");
}

static void complete_value(struct line *line)
{
	const char *name = line->option->name, *value = line->option->value;
	begin(line, text_equal(value, "FILE") ? "files" : text_equal(value, "CMD") ? "programs" : "words");
	if (offer_fixed_choices(line))
		return;
	if (text_equal(value, "VALUE"))
		offer_values(line);
	else if (text_equal(name, "region"))
		offer_functions(line);
	else if (text_equal(name, "events") || text_equal(name, "group"))
		offer_events(line);
	else if (text_equal(name, "format"))
		offer_formats(line);
	else if (text_equal(name, "sort-key"))
		for (enum code_event work = 0; work < CODE_EVENT_COUNT; work++)
			offer(line, code_event_names[work], "");
}

static void complete_option(struct line *line)
{
	begin(line, "words");
	FOR_EACH(option, line->options) {
		SCOPED(free) char *name = text_format("--%s", option->name);
		offer(line, name, option->help);
		if (option->letter)
			offer(line, (const char[]){ '-', option->letter, '\0' }, option->help);
	}
}

static void complete_operand(struct line *line)
{
	bool runs = line->command & (COMMAND_RUN | COMMAND_HOT), is_first = !line->operands_before;
	if (line->command == COMMAND_COMPARE ? line->follows_separator : runs && is_first) {
		begin(line, "programs");
	} else if (line->command == COMMAND_FUNCTIONS && !is_first) {
		begin(line, "words");
		offer_functions(line);
	} else if (line->command == COMMAND_EVENTS) {
		begin(line, "words");
		offer_events(line);
	} else {
		begin(line, line->command == COMMAND_DOCTOR ? "words" : "files");
	}
}

// The option in `word` that takes a value, if any. *value is NULL if that is the next word.
static const struct option_summary *valued_option(const struct line *line, const char *word, const char **value)
{
	bool is_long = word[1] == '-';
	size_t length = strcspn(word, "=");
	for (const char *letter = word + 1; *letter && (!is_long || letter == word + 1); letter++) {
		FOR_EACH(option, line->options) {
			bool matches =
				is_long ? length == 2 + strlen(option->name) && text_starts(word + 2, option->name)
					: option->letter == *letter;
			if (!matches || !option->value)
				continue;
			*value = is_long ? (word[length] ? word + length + 1 : NULL) : letter[1] ? letter + 1 : NULL;
			return *value || *option->value != '[' ? option : NULL;
		}
	}
	return NULL;
}

// Returns how many further words the option takes.
static size_t read_option(struct line *line, const struct words *words, size_t at)
{
	const char *value = NULL;
	const struct option_summary *option = valued_option(line, words->each[at], &value);
	size_t taken = option && !value;
	if (!option || at + taken >= arrlenu(words->each))
		return 0;
	if (at + taken == words->cursor) {
		line->option = option;
		line->kept = value ? (size_t)(value - line->word) : 0;
	} else if (text_equal(option->name, "pid")) {
		line->pid = value ? value : words->each[at + 1];
	}
	return taken;
}

static void read_words(struct line *line, const struct words *words, size_t first)
{
	bool ended = false;
	for (size_t at = first; at < arrlenu(words->each); at++) {
		const char *word = words->each[at];
		bool is_before = at < words->cursor;
		if (at != words->cursor && text_equal(word, ended || line->program ? ":::" : "--")) {
			ended = true;
			line->follows_separator |= at + 1 == words->cursor;
		} else if (!ended && *word == '-') {
			at += read_option(line, words, at);
		} else {
			line->program = line->program ? line->program : word;
			line->operands_before += is_before;
			ended |= (line->command & (COMMAND_RUN | COMMAND_HOT)) != 0;
		}
		line->options_ended |= ended && is_before;
	}
}

void complete(const struct command_facts *commands, size_t command_count, const char *before, const char *after)
{
	struct words words = words_split(before, after);
	struct line line = { .command = commands->command, .word = words.each[words.cursor] };
	size_t first = 1;
	while (first < words.cursor && strchr(words.each[first - 1], '=')) // As in NO_COLOR=1 perforate.
		first++;
	for (size_t i = 1; i < command_count && first < words.cursor; i++)
		if (text_equal(words.each[first], commands[i].name))
			line.command = commands[i].command;
	line.options = options_of(line.command);
	read_words(&line, &words, first + (line.command != commands->command));
	if (line.option)
		complete_value(&line);
	else if (*line.word == '-' && !line.options_ended)
		complete_option(&line);
	else
		complete_operand(&line);
	for (size_t i = 1; i < command_count && first == words.cursor && !line.option; i++) {
		SCOPED(free) char *summary = text_copy_part(commands[i].usage, strcspn(commands[i].usage, ".:"));
		offer(&line, commands[i].name, summary);
	}
	arrfree(line.options);
	words_release(&words);
}
