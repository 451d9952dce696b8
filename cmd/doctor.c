// perforate doctor.
#include "commands.h"
#include "terminal.h"

#include "base/text.h"
#include "measure/checkup.h"
#include "measure/default_path.h"
#include "measure/interrupts.h"
#include "measure/machine_facts.h"
#include "measure/self_test.h"
#include "report/common/grid.h"

// A report that is to be pasted looks the same from any terminal.
static const struct style report_style = { .width = 80 };
enum { REMARK_INDENT = 8 };

// What was measured meanwhile was cut short, and would read as a fault of the machine.
static struct error *check_interruption(void)
{
	if (!interrupts_ending_signal())
		return NULL;
	struct error *err = error_new("interrupted");
	err->kind = ERROR_INTERRUPTED;
	return err;
}

static struct error *show_checkup(int *status)
{
	static const char *const words[] = {
		[HEALTH_GOOD] = "ok", [HEALTH_LACKING] = "lacking", [HEALTH_BROKEN] = "BROKEN"
	};
	static const enum tone tones[] = {
		[HEALTH_GOOD] = TONE_PLAIN, [HEALTH_LACKING] = TONE_WARNING, [HEALTH_BROKEN] = TONE_BAD
	};
	struct style style = terminal_style(stdout, false);
	SCOPED(findings_free) struct finding *findings = checkup_run();
	TRY(check_interruption());
	FOR_EACH(finding, findings) {
		SCOPED(free)
		char *line = text_format("%-7s  %s: %s", words[finding->health], finding->topic, finding->text);
		write_paragraph(line, 0, tones[finding->health], style, stdout);
		if (finding->remedy)
			write_paragraph(finding->remedy, strlen("lacking  "), TONE_PLAIN, style, stdout);
		*status = finding->health == HEALTH_BROKEN ? STATUS_FAILED : *status;
	}
	return NULL;
}

static void show_fact(const struct finding *fact)
{
	SCOPED(free)
	char *line = text_format("%s: %s%s%s", fact->topic, fact->text, fact->remedy ? "; " : "",
				 fact->remedy ? fact->remedy : "");
	write_paragraph(line, 0, TONE_PLAIN, report_style, stdout);
}

static void show_check(const struct check *check)
{
	static const char *const words[] = { [CHECK_PASSED] = "ok", [CHECK_FAILED] = "FAIL", [CHECK_SKIPPED] = "skip" };
	if (!check->expected) {
		SCOPED(free)
		char *line = text_format("%-4s  %s%s%s", words[check->verdict], check->name ? check->name : "",
					 check->name ? ": " : "", check->remark);
		write_paragraph(line, 2, TONE_PLAIN, report_style, stdout);
		return;
	}
	printf("  %-4s  %-36s %18s %12s\n", words[check->verdict], check->name, check->expected, check->measured);
	if (check->remark)
		write_paragraph(check->remark, REMARK_INDENT, TONE_PLAIN, report_style, stdout);
}

static struct error *show_self_test(unsigned parts, int *status)
{
	size_t counts[CHECK_VERDICT_COUNT] = { 0 };
	SCOPED(findings_free) struct finding *facts = machine_facts();
	default_path_check(&facts);
	TRY(check_interruption());
	FOR_EACH(fact, facts)
		show_fact(fact);
	fflush(stdout); // If a check hangs, this much can still be reported.
	SCOPED(checks_free) struct check *checks = self_test_run(parts);
	TRY(check_interruption());
	printf("\n%-44s %18s %12s\n", "Counts are the mean of a call.", "expected", "measured");
	FOR_EACH(check, checks) {
		if (check == checks || !text_equal(check->subject, check[-1].subject))
			write_paragraph(check->subject, 0, TONE_PLAIN, report_style, stdout);
		show_check(check);
		counts[check->verdict]++;
	}
	printf("\n%zu passed, %zu failed, %zu skipped\n", counts[CHECK_PASSED], counts[CHECK_FAILED],
	       counts[CHECK_SKIPPED]);
	*status = counts[CHECK_FAILED] ? STATUS_FAILED : *status;
	return NULL;
}

struct error *command_doctor(struct options *options, int *status)
{
	if (options->operand_count)
		return error_hint(error_new("doctor takes no arguments"), "%s",
				  options->self_test ? "name a part as in --self-test=counts"
						     : "to measure a program called doctor, write ./doctor");
	unsetenv("DEBUGINFOD_URLS"); // Measuring a stripped perforate needs none of its debug files.
	return options->self_test ? show_self_test(options->self_test, status) : show_checkup(status);
}
