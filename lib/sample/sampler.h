// Samples the stacks of all traced threads on a timer. It looks on at their stops, and resumes none.
#pragma once

#include "arch/sample.h"
#include "profile/samples.h"
#include "trace/modules.h"
#include "trace/tracer.h"

enum sampling_method { SAMPLING_AUTO, SAMPLING_PERF, SAMPLING_PTRACE };

struct sampling {
	uint64_t frequency; // A second of each thread's time on a CPU.
	enum sampling_method method;
	bool in_kernel; // Time in the kernel counts too, for the function that entered it.
	uint64_t over;	// Not 0: only calls that took more nanoseconds than this count.
};

// What only the probes know about a thread.
struct sampler_guide {
	// Moves a frame in relocated code to the original. False if it is in code that the program does not have.
	bool (*find_original)(struct task *task, struct frame_registers *frame);
	bool (*may_interrupt)(const struct task *task);
	// When the oldest of its open calls began, as of its last stop. UINT64_MAX if there is none.
	uint64_t (*open_since)(const struct task *task);
};

// All of it is borrowed.
struct sampler_options {
	struct sampling sampling;
	struct module_cache *modules;
	bool only_in_calls;
	struct sampler_guide guide;
	void (*on_problem)(void *context, const char *text);
	void *context;
};

struct sampler;
MUST_CHECK struct error *sampler_create(const struct sampler_options *options, struct sampler **out);
void sampler_destroy(struct sampler *sampler); // Accepts NULL.
DEFINE_SCOPED(sampler_destroy, struct sampler *)

// Around the handling of every stop. The second returns in how many nanoseconds it wants another, or 0 for no change.
void sampler_before_stop(struct sampler *sampler, struct tracer *tracer, const struct stop *stop);
uint64_t sampler_after_stop(struct sampler *sampler);
// An outermost call on this thread has ended, and `took` is its time without the probes' cost. All such calls must be
// told by the end of the thread's next stop.
void sampler_note_call(struct sampler *sampler, pid_t tid, uint64_t began, uint64_t ended, double took);
// The caller owns the result.
struct samples *sampler_finish(struct sampler *sampler);
