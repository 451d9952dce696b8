// perforate doctor.
#include "commands.h"
#include "terminal.h"

#include "base/text.h"
#include "measure/checkup.h"
#include "report/common/grid.h"

struct error *command_doctor(struct options *options, int *status)
{
	static const char *const words[] = {
		[HEALTH_GOOD] = "ok", [HEALTH_LACKING] = "lacking", [HEALTH_BROKEN] = "BROKEN"
	};
	static const enum tone tones[] = {
		[HEALTH_GOOD] = TONE_PLAIN, [HEALTH_LACKING] = TONE_WARNING, [HEALTH_BROKEN] = TONE_BAD
	};
	if (options->operand_count)
		return error_hint(error_new("doctor takes no arguments"),
				  "to measure a program called doctor, write ./doctor");
	struct style style = terminal_style(stdout, false);
	struct finding *findings = checkup_run();
	FOR_EACH(finding, findings) {
		SCOPED(free)
		char *line = text_format("%-7s  %s: %s", words[finding->health], finding->topic, finding->text);
		write_paragraph(line, 0, tones[finding->health], style, stdout);
		if (finding->remedy)
			write_paragraph(finding->remedy, strlen("lacking  "), TONE_PLAIN, style, stdout);
		*status = finding->health == HEALTH_BROKEN ? STATUS_FAILED : *status;
	}
	findings_free(findings);
	return NULL;
}
