// perforate functions.
#include "binary/debug_files.h"
#include "commands.h"
#include "terminal.h"

#include "base/text.h"
#include "binary/symbols.h"
#include "binary/units.h"
#include "measure/program.h"
#include "region/catalog.h"
#include "report/catalog/functions.h"
#include "report/formats.h"

#include <unistd.h>

static void say_no_match(const struct binary *bin, const char *glob)
{
	const char *before = text_starts(glob, "*") ? "" : "*", *after = text_ends(glob, "*") ? "" : "*";
	if (*before || *after)
		say_notice("no function of %s matches '%s'; a glob matches whole names, as in '%s%s%s'", bin->path,
			   glob, before, glob, after);
	else
		say_notice("no function of %s matches '%s'; without a glob, all are listed", bin->path, glob);
}

struct error *command_functions(struct options *options, int *status)
{
	SCOPED(free) char *found = NULL;
	SCOPED(binary_close) struct binary *bin = NULL;
	if (options->operand_count < 1 || options->operand_count > 2)
		return error_hint(error_new("functions needs a program, and at most one glob"),
				  "write: perforate functions ./prog 'parse_*'");
	const char *path = options->operands[0], *glob = options->operands[1],
		   *format = options->format ? options->format->name : "table";
	if (!text_equal(format, "table") && !text_equal(format, "json") && !text_equal(format, "csv"))
		return error_hint(error_new("functions cannot be listed as %s", format),
				  "the formats are table, json and csv");
	if (access(path, F_OK) != 0) // A library need not be executable.
		TRY(program_find(path, &found));
	TRY(binary_open(found ? found : path, found ? found : path, "", &bin));
	binary_use_debug_files(bin);
	struct catalog_entry *entries = catalog_create(bin, glob);
	if (text_equal(format, "json"))
		write_functions_json(entries, stdout);
	else if (text_equal(format, "csv"))
		write_functions_csv(entries, stdout);
	else if (isatty(STDOUT_FILENO))
		write_functions_table(entries, terminal_style(stdout, false), stdout);
	else
		write_functions_lines(entries, stdout);
	if (!entries && glob)
		say_no_match(bin, glob);
	if (binary_debug_problem(bin, UNIT_ENTRIES))
		say_notice("inlined functions may be missing, as %s", binary_debug_problem(bin, UNIT_ENTRIES));
	else if (binary_debug_problem(bin, UNIT_LINES))
		say_notice("places may be missing, as %s", binary_debug_problem(bin, UNIT_LINES));
	if (!binary_has_local_symbols(bin))
		say_notice("%s is stripped, so only what it exports has a name; %s", bin->path, binary_debug_advice());
	catalog_free(entries);
	*status = 0;
	return NULL;
}
