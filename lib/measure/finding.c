#include "measure/finding.h"

#include "base/containers.h"

void findings_add(struct finding **findings, const char *topic, enum health health, const char *remedy,
		  const char *format, ...)
{
	struct finding finding = { topic, health, TEXT_FROM_ARGUMENTS(format), text_copy(remedy) };
	arrput(*findings, finding);
}

bool findings_add_error(struct finding **findings, const char *topic, enum health health, struct error *err)
{
	if (err)
		findings_add(findings, topic, health, err->hint, "%s", err->message);
	return failed(err);
}

void findings_free(struct finding *findings)
{
	FOR_EACH(finding, findings) {
		free(finding->text);
		free(finding->remedy);
	}
	arrfree(findings);
}
