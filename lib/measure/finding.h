// One line of what doctor says about the machine.
#pragma once

#include "base/error.h"

enum health {
	HEALTH_GOOD,
	HEALTH_LACKING, // perforate works, with less.
	HEALTH_BROKEN,	// It cannot run, or would show wrong numbers.
};

struct finding {
	const char *topic;
	enum health health;
	char *text;
	char *remedy; // Or NULL.
};

// `findings` is an array. `topic` is borrowed, and `remedy` is copied.
void findings_add(struct finding **findings, const char *topic, enum health health, const char *remedy,
		  const char *format, ...) PRINTF_LIKE(5, 6);
// Takes over `err`. False if there is none.
bool findings_add_error(struct finding **findings, const char *topic, enum health health, struct error *err);
void findings_free(struct finding *findings);
DEFINE_SCOPED(findings_free, struct finding *)
