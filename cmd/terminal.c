#include "terminal.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/text.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, USUAL_WIDTH = 80 };

static char **notices; // array
static bool is_quiet, has_bar;

void terminal_set_quiet(bool quiet)
{
	is_quiet = quiet;
}

static const char *setting(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

bool is_capable_terminal(FILE *stream)
{
	return isatty(fileno(stream)) && !(setting("TERM") && text_equal(setting("TERM"), "dumb"));
}

struct style terminal_style(FILE *stream, bool verbose)
{
	struct winsize size = { 0 };
	uint64_t columns = 0;
	const char *locale = setting("LC_ALL")	   ? setting("LC_ALL")
			     : setting("LC_CTYPE") ? setting("LC_CTYPE")
						   : setting("LANG");
	if (!setting("COLUMNS") || !text_to_u64(setting("COLUMNS"), 10, &columns))
		columns = ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 ? 0 : size.ws_col ? size.ws_col : USUAL_WIDTH;
	return (struct style){ .width = columns,
			       .color = is_capable_terminal(stream) && !setting("NO_COLOR"),
			       .unicode = locale && (strcasestr(locale, "UTF-8") || strcasestr(locale, "utf8")),
			       .verbose = verbose };
}

static void clear_bar(void)
{
	if (has_bar)
		fputs("\r\033[K", stderr);
	has_bar = false;
}

static void say(const char *prefix, const char *text)
{
	SCOPED(free) char *printable = text_printable(text);
	SCOPED(free) char *line = text_format("%s%s\n", prefix, printable);
	clear_bar();
	descriptor_write(STDERR_FILENO, line, strlen(line));
}

void say_error(const struct error *err)
{
	say("perforate: ", err->message);
	if (err->hint)
		say("  ", err->hint);
}

void say_notice(const char *format, ...)
{
	SCOPED(free) char *text = TEXT_FROM_ARGUMENTS(format);
	strings_add_once(&notices, text);
	say_step("%s", text);
}

char **notices_so_far(void)
{
	return notices;
}

void say_step(const char *format, ...)
{
	SCOPED(free) char *text = TEXT_FROM_ARGUMENTS(format);
	if (!is_quiet)
		say("perforate: ", text);
}

void show_progress(uint64_t done, uint64_t total, uint64_t began)
{
	char bar[BAR_WIDTH + 1] = "";
	clear_bar();
	if (is_quiet || total < 2 || done >= total || !is_capable_terminal(stderr))
		return;
	for (uint64_t i = 0; i < BAR_WIDTH; i++)
		bar[i] = i * total < done * BAR_WIDTH ? '#' : '.';
	double left = done ? ceil((double)(clock_now() - began) / 1e9 * (double)(total - done) / (double)done) : 0;
	SCOPED(free)
	char *estimate = left >= 100 ? text_format(", about %.0f min left", left / 60)
				     : text_format(", about %.0f s left", left);
	fprintf(stderr, "[%s] run %ju of %ju%s ", bar, (uintmax_t)done + 1, (uintmax_t)total, done ? estimate : "");
	has_bar = true;
}
