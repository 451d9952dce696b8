// Decides what is done at each stop of a traced thread, and drives one engine.
#pragma once

#include "tracee/engine.h"
#include "tracee/tracee.h"

struct prober;
struct prober *prober_create(const struct tracee_options *options);
void prober_destroy(struct prober *prober);

// Deals with a stop that has a task, and resumes or drops the task.
void prober_handle(struct prober *prober, const struct stop *stop);
// Waits for the next stop. The engine may work meanwhile, which STOP_WOKEN breaks off at short intervals.
struct stop prober_next_stop(struct prober *prober, struct tracer *tracer);
// Once it wants them, it must have a tick every few tens of milliseconds in which nothing stops.
bool prober_wants_ticks(const struct prober *prober);
void prober_tick(struct prober *prober, struct tracer *tracer);
// Until a process that has been seized has its probes. There may be only one such at a time.
bool prober_is_attaching(const struct prober *prober, const struct tracer *tracer);
// Afterwards: why it could have none, or NULL.
MUST_CHECK struct error *prober_take_refusal(struct prober *prober);
// Lets one process go if it is traced, and has the figures marked.
void prober_abandon(struct prober *prober, struct tracer *tracer, pid_t pid, const char *problem);
// Takes every probe out. Each task is let go at one of its next stops.
void prober_release(struct prober *prober, struct tracer *tracer);
// Gives up waiting for blocked writes to end, which cuts them short.
void prober_hurry(struct prober *prober, struct tracer *tracer);
// When no more stops will come.
void prober_finish(struct prober *prober, struct tracer *tracer, bool program_ended);

struct engine_summary prober_summary(const struct prober *prober);
// Why threads may have passed some site of the region unseen, or NULL.
const char *prober_missed(const struct prober *prober, uint32_t region);
// Whether some process was let go while it still ran, as it could not be measured.
bool prober_left_process(const struct prober *prober);
// The shortest timeout that ran out late inside a region, because a stop had restarted it: nanoseconds, or infinity.
double prober_shortest_late_wait(const struct prober *prober);
