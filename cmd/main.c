#include "commands.h"
#include "complete.h"
#include "terminal.h"

#include "base/descriptor.h"
#include "base/text.h"
#include "measure/interrupts.h"
#include "measure/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <unistd.h>

static const char overview[] = "perforate tells what one part of an unmodified program costs. Examples:\n"
			       "  perforate -r parse ./prog input.txt       calls, time and counters of parse\n"
			       "  perforate hot ./prog input.txt            which functions are worth measuring\n"
			       "  perforate -r 'json_*' -r a.c:10-20 ./prog a glob, and a range of lines\n"
			       "  perforate -r handle -p 1234 --duration 5  a process that is running\n"
			       "  perforate compare -r parse -n 10 --fail-if 'time>2%' -- ./old ::: ./new\n"
			       "\n"
			       "Usage: perforate [OPTIONS] [--] PROGRAM [ARG...]  |  perforate [OPTIONS] -p PID\n"
			       "       perforate report PROFILE...  |  compare OLD NEW  |  annotate PROFILE\n"
			       "       perforate functions PROGRAM [GLOB]  |  events [GLOB]  |  doctor\n"
			       "\n"
			       "  -r, --region SPEC  func, func@libfoo.so, 'glob*', a.c:10-20, 0x1130-0x11a0,\n"
			       "                     LABEL=SPEC; many at once; without -r, the whole run\n"
			       "  -e, --events LIST  as for perf stat, or @cache, @branch, @memory, @os\n"
			       "  -g, --group LIST   events to count at the same time\n"
			       "  --count            exact instructions with no PMU; --simulate, misses too\n"
			       "  --topdown[=2]      where the CPU's time went; --metric NAME=EXPR, a formula\n"
			       "  --each             a row per call; --per-thread, a row per thread\n"
			       "  --skip N           drop warm-up calls; --scope=process counts all threads\n"
			       "  -n, --repeat N     run N times, and give medians\n"
			       "  --fail-if LIMIT    exit 1 past [REGION:]EVENT[/call]>N[%]\n"
			       "  -o, --output FILE  also save as .json, .csv, .md or .xml, or by --format NAME\n"
			       "  -q, -V, -v         quiet, verbose, version\n"
			       "More: perforate --help=all, perforate COMMAND --help, man perforate\n";

static const struct command_facts commands[] = {
	{ "", COMMAND_RUN, command_run,
	  "Usage: perforate [OPTIONS] [--] PROGRAM [ARG...]\n"
	  "       perforate [OPTIONS] -p PID\n" },
	{ "hot", COMMAND_HOT, command_hot,
	  "Samples a program, and ranks its functions by names that -r takes. Examples:\n"
	  "  perforate hot ./prog input.txt\n"
	  "  perforate hot -r parse --measure 3 -o run.json ./prog\n"
	  "  perforate hot -p 1234 --duration 5 -o stacks.folded\n" },
	{ "report", COMMAND_REPORT, command_report,
	  "Shows saved profiles; several are summed. Examples:\n"
	  "  perforate report run.json\n"
	  "  perforate report rank-*.json --format markdown\n" },
	{ "compare", COMMAND_COMPARE, command_compare,
	  "Compares two saved profiles, or runs two programs in turn. Examples:\n"
	  "  perforate compare old.json new.json --fail-if 'page-faults>2%'\n"
	  "  perforate compare -r parse -n 10 -- ./old input ::: ./new input\n" },
	{ "annotate", COMMAND_ANNOTATE, command_annotate,
	  "Shows the code that ran in a region of a --count profile. Examples:\n"
	  "  perforate annotate run.json parse\n"
	  "  perforate annotate run.json --function next_token --format dot | dot -Tsvg\n"
	  "  perforate annotate run.json --sort-key sim-l1d-misses\n"
	  "  perforate annotate run.json -q -o callgrind.out -o stacks.folded\n" },
	{ "functions", COMMAND_FUNCTIONS, command_functions,
	  "Lists the functions of a program or library, by names that -r takes. Examples:\n"
	  "  perforate functions ./prog\n"
	  "  perforate functions ./prog 'parse_*' --format json\n" },
	{ "events", COMMAND_EVENTS, command_events,
	  "Lists the events that this machine can count. Examples:\n"
	  "  perforate events\n"
	  "  perforate events '*cache*'\n" },
	{ "doctor", COMMAND_DOCTOR, command_doctor,
	  "Checks what works on this machine, and says how to mend the rest:\n"
	  "  perforate doctor\n"
	  "  perforate doctor --self-test\n" },
};

static const struct command_facts *command_named(const char *name)
{
	for (size_t i = 1; name && i < COUNT_OF(commands); i++)
		if (text_equal(name, commands[i].name))
			return &commands[i];
	return commands;
}

static struct error *dispatch(const struct command_facts *command, struct options *options, int *status)
{
	terminal_set_quiet(options->quiet);
	if (options->version) {
		puts("perforate " PERFORATE_VERSION);
	} else if (options->help && command == commands && !options->full_help) {
		fputs(overview, stdout);
	} else if (options->help) {
		printf("%s\n", command->usage);
		options_list(command->command, stdout);
	} else {
		struct error *err = options->list ? command_events(options, status) : command->run(options, status);
		if (err && err->kind == ERROR_PROGRAM_NOT_FOUND && command_named(*options->operands) != commands)
			error_hint(err, "a command comes before all options, as in: perforate %s ...",
				   *options->operands);
		TRY(err);
	}
	errno = EIO;
	return fflush(stdout) != 0 || ferror(stdout) ? error_from_errno(errno, "cannot write to stdout") : NULL;
}

// A file must not take the number of a closed standard stream. The program still finds that stream closed.
static void hold_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR | O_CLOEXEC);
}

static void end_for_lack_of_memory(const char *hint)
{
	const char *parts[] = { "perforate: out of memory\n  ", hint ? hint : "free some",
				", or raise the limit of ulimit -v or of the container\n" };
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		descriptor_write(STDERR_FILENO, parts[i], strlen(parts[i]));
	_exit(STATUS_FAILED);
}

// jansson would take a failure for a fault in the text that it reads, and leave out values that it writes.
static void *allocate_for_json(size_t size)
{
	return reallocate(NULL, size);
}

int main(int argc, char **argv)
{
	static const int statuses[] = { [ERROR_FAILED] = STATUS_FAILED,
					[ERROR_PROGRAM_CANNOT_RUN] = STATUS_CANNOT_RUN,
					[ERROR_PROGRAM_NOT_FOUND] = STATUS_NO_PROGRAM };
	if (argc < 2) {
		fputs(overview, stderr);
		return STATUS_FAILED;
	}
	hold_standard_descriptors();
	set_out_of_memory_handler(end_for_lack_of_memory);
	json_set_alloc_funcs(allocate_for_json, free);
	interrupts_survive(SIGXFSZ);
	if (argc == 4 && text_equal(argv[1], "__complete")) {
		complete(commands, COUNT_OF(commands), argv[2], argv[3]);
		return 0;
	}
	// Without exit handlers, as LeakSanitizer's cannot run in a traced program.
	if (text_equal(argv[1], WORKLOAD_COMMAND))
		_exit(workload_serve(argv + 2) ? 0 : STATUS_FAILED);
	const struct command_facts *command = command_named(argv[1]);
	struct options options;
	int status = 0, skipped = command != commands;
	SCOPED(error_free)
	struct error *err = options_parse(command->command, argc - skipped, argv + skipped, &options);
	if (!err)
		err = dispatch(command, &options, &status);
	if (err)
		say_error(err);
	options_release(&options);
	if (err && err->kind == ERROR_INTERRUPTED)
		return 128 + interrupts_ending_signal();
	return err ? statuses[err->kind] : status;
}
