// The plain fields of the JSON format, for both the reader and the writer.
#pragma once

#include "profile/fields.h"

#define PROFILE_FORMAT "perforate-profile"
#define COMPARISON_FORMAT "perforate-comparison"
enum { PROFILE_VERSION = 1 };

// Each ends with FIELD_END.
extern const struct field run_fields[], machine_fields[], file_fields[], metric_fields[], event_fields[];
extern const struct field region_fields[], figure_fields[], thread_fields[], group_fields[], unit_fields[];
extern const struct field off_cpu_fields[], slow_call_fields[], inner_fields[];
