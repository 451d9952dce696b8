#include "compare/subject.h"

#include "base/text.h"
#include "counter/generic.h"

static struct derived *metrics_of(const struct profile *profile)
{
	struct region_result blank = region_unmeasured("", arrlenu(profile->events));
	struct derived *all = derived_of(profile, &blank);
	region_result_release(&blank);
	return all;
}

static struct subject figure_called(const struct profile *profile, const char *text)
{
	struct generic_event generic;
	SCOPED(free) char *name = text_trimmed(text, strlen(text));
	if (text_ends(name, ":u") && profile_find_event(profile, name) < 0)
		name[strlen(name) - strlen(":u")] = '\0';
	if (!strcasecmp(name, "calls"))
		return (struct subject){ .event = EVENT_CALLS };
	ptrdiff_t event = profile_find_event(profile, name);
	if (event < 0 && generic_event_find(name, &generic))
		event = profile_find_event(profile, generic.name);
	SCOPED(array_free) struct derived *metrics = event < 0 ? metrics_of(profile) : NULL;
	for (size_t i = arrlenu(metrics); i--;) // The user's own come last, and go first.
		if (!strcasecmp(metrics[i].key, name))
			return (struct subject){ .event = EVENT_METRIC, .metric = metrics[i] };
	return (struct subject){ .event = event };
}

struct subject subject_of(const struct limit *limit, const struct profile *profile)
{
	const char *text = limit->subject;
	struct subject subject = figure_called(profile, text);
	for (const char *colon = text; subject.event == EVENT_UNKNOWN && (colon = strchr(colon, ':')); colon++) {
		subject = figure_called(profile, colon + 1);
		if (subject.event != EVENT_UNKNOWN)
			subject.region = text_trimmed(text, (size_t)(colon - text));
	}
	return subject;
}

static struct error *explain_unknown(const struct limit *limit, const struct profile *profile)
{
	const char *colon = strrchr(limit->subject, ':'), *typed = colon ? colon + 1 : limit->subject;
	struct error *err = error_new("the limit '%s' can match nothing: its event was not counted", limit->text);
	if (strcasestr(limit->subject, "sim-") && !profile->caches.line)
		return error_hint(err, "measure with --simulate");
	SCOPED(array_free) struct derived *metrics = metrics_of(profile);
	SCOPED(array_free) char **names = NULL;
	arrput(names, "calls");
	FOR_EACH(event, profile->events)
		arrput(names, event->key);
	FOR_EACH(metric, metrics)
		arrput(names, (char *)metric->key);
	struct suggestions suggestions = { .typed = typed };
	FOR_EACH(name, names)
		suggestions_offer(&suggestions, *name);
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	SCOPED(free) char *list = strings_join(names, ", ");
	return error_hint(err, "%s%sthere are %s%s; -e and --metric add more", nearest ? nearest : "",
			  nearest ? " " : "", list,
			  strchr(typed, '/') ? ", and after an event /call, /unit, /p50, /p99 or /max" : "");
}

struct error *subject_check(const struct limit *limit, const struct profile *profile)
{
	struct subject subject = subject_of(limit, profile);
	const char *suffix = basis_suffixes[limit->basis];
	free(subject.region);
	if (subject.event == EVENT_UNKNOWN)
		return explain_unknown(limit, profile);
	if (subject.event == EVENT_METRIC && limit->basis != BASIS_TOTAL)
		return error_hint(error_new("the limit '%s' cannot be judged: a metric has no %s", limit->text, suffix),
				  "leave out %s; a formula can divide by calls", suffix);
	if (subject.event == EVENT_CALLS && limit->basis != BASIS_TOTAL && limit->basis != BASIS_PER_CALL)
		return error_hint(error_new("the limit '%s' cannot be judged: calls have no %s", limit->text, suffix),
				  "name time or an event, as in 'time%s>1ms'", suffix);
	return NULL;
}

double *metric_run_values(const struct profile *profile, const struct region_result *region, const char *key,
			  unsigned *marks)
{
	double *values = NULL;
	for (ptrdiff_t run = 0; run < GREATER(arrlen(region->figures->runs), 1); run++) {
		SCOPED(array_free) struct derived *all = derived_in_run(profile, region, run);
		const struct derived *found = NULL;
		FOR_EACH(derived, all)
			found = text_equal(derived->key, key) ? derived : found;
		*marks |= found ? found->marks : 0;
		if (found && isfinite(found->value))
			arrput(values, found->value);
	}
	return values;
}
