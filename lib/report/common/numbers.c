#include "report/common/numbers.h"

#include "base/text.h"

static PRINTF_LIKE(1, 2) struct short_text words(const char *format, ...)
{
	struct short_text result;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(result.text, sizeof result.text, format, arguments);
	va_end(arguments);
	return result;
}

// To three figures, in the largest unit that leaves at least 1.
static struct short_text in_units(double value, const char *const *units, size_t count)
{
	size_t unit = 0;
	for (; unit + 1 < count && fabs(value) >= 999.5; unit++)
		value /= 1000;
	int decimals = fabs(value) >= 99.95 || !unit ? 0 : fabs(value) >= 9.995 ? 1 : 2;
	return words("%.*f %s", decimals, value, units[unit]);
}

struct short_text show_count(double count)
{
	if (!isfinite(count) || fabs(count) >= 1e18)
		return isnan(count) ? words("-") : words("%g", count);
	struct short_text digits = words("%.0f", trunc(fabs(count))), result = { "-" };
	size_t length = strlen(digits.text), at = count < 0;
	for (size_t i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			result.text[at++] = ',';
		result.text[at++] = digits.text[i];
	}
	return count == trunc(count) ? result : words("%.32s.%d", result.text, (int)(fmod(fabs(count), 1) * 10));
}

struct short_text show_value(double value, const char *unit)
{
	static const char *const times[] = { "ns", "us", "ms", "s" }, *const counts[] = { "", "k", "M", "G", "T", "P" };
	if (!isfinite(value) || fabs(value) >= 1e18)
		return show_count(value);
	if (text_equal(unit, "share")) // A remainder may be a hair below 0, which would show as -0.0%.
		return words("%.1f%%", fabs(value) < 0.0005 ? 0 : 100 * value);
	if (text_equal(unit, "ns"))
		return in_units(value, times, COUNT_OF(times));
	if (fabs(value) >= 999999.5)
		return in_units(value, counts, COUNT_OF(counts));
	return value == rint(value) || fabs(value) >= 100 ? show_count(rint(value)) : words("%.3g", value);
}

static const char *sign_of(unsigned marks)
{
	return marks & MARK_PARTIAL ? ">" : marks & (MARK_SCALED | MARK_APPROXIMATE | MARK_DISTORTED) ? "~" : "";
}

struct short_text show_marked(double value, const char *unit, unsigned marks)
{
	return words("%s%.64s", isnan(value) ? "" : sign_of(marks), show_value(value, unit).text);
}

struct short_text show_rate(double value, const char *unit, unsigned marks)
{
	if (!(value > 0 && value < 99.95))
		return show_marked(value, unit, marks);
	return words("%s%#.3g%s", sign_of(marks), value, text_equal(unit, "ns") ? " ns" : "");
}

struct short_text show_on_basis(double value, const char *unit, unsigned marks, enum basis basis)
{
	return basis == BASIS_PER_UNIT ? show_rate(value, unit, marks) : show_marked(value, unit, marks);
}

unsigned division_marks(struct off_cpu parts)
{
	return parts.is_estimate ? MARK_APPROXIMATE : 0;
}

struct short_text show_off_cpu(struct time_off_cpu off, double time)
{
	struct short_text whole = words("off CPU %.24s", show_value(off.total, "ns").text);
	if (time > 0)
		whole = words("%.32s (%.0f%%)", whole.text, 100 * fmin(off.total / time, 1));
	if (isnan(off.parts.blocked) || !(off.total > 0))
		return whole;
	return words("%.40s: %.16s blocked, %.16s preempted", whole.text,
		     show_marked(off.parts.blocked, "ns", division_marks(off.parts)).text,
		     show_marked(off.parts.preempted, "ns", division_marks(off.parts)).text);
}

struct short_text show_derived(const struct derived *derived)
{
	unsigned marks = derived->marks & MARK_PARTIAL ? MARK_APPROXIMATE : derived->marks;
	if (!derived->is_share && !derived->is_users && derived->value < 1000)
		return words("%s%.2f", marks ? "~" : "", derived->value);
	return show_marked(derived->value, derived->is_share ? "share" : "count", marks);
}

struct short_text show_change(double change, enum basis basis)
{
	if (!isfinite(change))
		return words("%s", isnan(change) ? "-" : change > 0 ? "new" : "-100%");
	if (change != 0 && fabs(change) < NEGLIGIBLE_CHANGE)
		change = 0;
	int decimals = fabs(change) >= 10 ? 0 : change != 0 && fabs(change) < 0.001 ? 3 : 1;
	return words("%s%.*f%s", change > 0 ? "+" : "", decimals, 100 * fmin(change, 1e30),
		     basis == BASIS_SHARE ? "pt" : "%");
}

struct short_text show_interval(const struct change *change, enum basis basis)
{
	if (isnan(change->low) || change->low == change->high)
		return words("%s", "");
	if (isinf(change->high))
		return words("[%.40s or more]", show_change(change->low, basis).text);
	return words("[%.40s, %.40s]", show_change(change->low, basis).text, show_change(change->high, basis).text);
}

struct short_text show_plain(double value)
{
	if (!isfinite(value) || fabs(value) >= 1e60)
		return words("%s", "");
	if (value == rint(value) && fabs(value) < 0x1p63)
		return words("%jd", (intmax_t)value);
	struct short_text result = words("%.9f", value);
	size_t length = strlen(result.text);
	while (result.text[length - 1] == '0')
		length--;
	result.text[length - (result.text[length - 1] == '.')] = '\0';
	return result;
}

struct short_text show_marks(unsigned marks)
{
	struct short_text result = { "" };
	for (unsigned bit = 0; bit < MARK_COUNT; bit++)
		if (marks & 1U << bit)
			result = words("%.64s%s%s", result.text, *result.text ? " " : "", mark_names[bit]);
	return result;
}

struct short_text show_verdict(const struct change_row *row)
{
	if (row->verdict == VERDICT_NONE)
		return words(row->marks & MARK_DISTORTED ? "none: distorted" : "no longer called");
	if (row->verdict == VERDICT_INCONCLUSIVE && isnan(row->runs_needed))
		return words("inconclusive");
	if (row->verdict == VERDICT_INCONCLUSIVE)
		return words("inconclusive: try -n %.0f", row->runs_needed);
	return words("%s%s", verdict_names[row->verdict], row->change.at_face_value ? "*" : "");
}

double figure_mean(const struct region_result *region, const struct figure *figure)
{
	return region->outermost > 0 ? figure->total / region->outermost : NAN;
}
