// Numbers as people read them.
#pragma once

#include "compare/compare.h"
#include "metric/derived.h"

// Returned by value, so that there is nothing to free.
struct short_text {
	char text[96];
};

// "81.9 ms", "1.20 M", "4,096", "31.2%"; "-" for NaN.
struct short_text show_value(double value, const char *unit);
// The same, with "~" before an estimate and ">" before a partial figure.
struct short_text show_marked(double value, const char *unit, unsigned marks);
// The same for a cost per unit, which keeps three figures however small it is: "0.0312 ns".
struct short_text show_rate(double value, const char *unit, unsigned marks);
// "off CPU 5.00 ms (4%): 4.90 ms blocked, 100 us preempted", with its share of `time` unless that is NaN.
struct short_text show_off_cpu(struct time_off_cpu off, double time);
unsigned division_marks(struct off_cpu parts);
struct short_text show_count(double count); // In full.
struct short_text show_derived(const struct derived *derived);
struct short_text show_on_basis(double value, const char *unit, unsigned marks, enum basis basis);
// With its sign: a fraction in percent, or a share's difference in points.
struct short_text show_change(double change, enum basis basis);
struct short_text show_interval(const struct change *change, enum basis basis);
// For programs: no units, separators or exponent; "" for NaN.
struct short_text show_plain(double value);
struct short_text show_marks(unsigned marks);
struct short_text show_verdict(const struct change_row *row);

double figure_mean(const struct region_result *region, const struct figure *figure);
