// The terminal is told to scroll only the rows above the line, so the program's output never meets it.
#include "status.h"

#include "base/text.h"
#include "front.h"
#include "terminal.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define CLEAR_ROW "\033[%u;1H\033[2K"

enum { FEWEST_ROWS = 4, QUIET_SECONDS = 1 };

static unsigned row; // Of the line, or 0 while there is none.
static char shown[256];

bool status_is_possible(void)
{
	return is_capable_terminal(stderr);
}

// In one piece, so that nothing of the program's comes between.
static void send(const char *text)
{
	(void)!write(STDERR_FILENO, text, strlen(text));
}

static void take_away(void)
{
	SCOPED(free) char *text = text_format(SAVE_CURSOR "\033[r" CLEAR_ROW RESTORE_CURSOR, row);
	if (row)
		send(text);
	row = 0;
	*shown = '\0';
}

// A program that reads single keys is likely to draw on the whole screen.
static bool is_welcome(struct winsize *size)
{
	struct termios mode;
	return ioctl(STDERR_FILENO, TIOCGWINSZ, size) == 0 && size->ws_row >= FEWEST_ROWS &&
	       tcgetattr(STDERR_FILENO, &mode) == 0 && mode.c_lflag & ICANON && front_is_in_foreground();
}

static char *describe(const struct progress_report *progress)
{
	char *line = text_format("perforate: %.0f s, %zu thread%s", floor(progress->seconds), progress->threads,
				 progress->threads == 1 ? "" : "s");
	SCOPED(free) char *region = progress->busiest ? text_printable(progress->busiest) : NULL;
	if (region)
		text_append(&line, ", %ju call%s so far; most time in %s", (uintmax_t)progress->calls,
			    progress->calls == 1 ? "" : "s", region);
	return line;
}

void status_show(const struct progress_report *progress)
{
	struct winsize size = { 0 };
	bool is_due = progress && progress->seconds >= QUIET_SECONDS && is_welcome(&size);
	if (!is_due || size.ws_row != row)
		take_away();
	if (!is_due)
		return;
	SCOPED(free) char *line = describe(progress);
	if (!strncmp(line, shown, sizeof shown - 1))
		return;
	snprintf(shown, sizeof shown, "%s", line);
	// Down a row and up again makes room, if the cursor is on the last. Wrapping is off while the line is written.
	SCOPED(free)
	char *text = row ? NULL : text_format("\033D\033M" SAVE_CURSOR "\033[1;%ur" RESTORE_CURSOR, size.ws_row - 1U);
	row = size.ws_row;
	text_append(&text, SAVE_CURSOR CLEAR_ROW "\033[0m\033[?7l%s\033[?7h" RESTORE_CURSOR, row, line);
	send(text);
}
