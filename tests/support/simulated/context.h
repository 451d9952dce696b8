// A thread's hardware events, which the kernel calls its context.
#pragma once

#include "machines.h"

#include <sys/types.h>

enum group_state { GROUP_ERROR, GROUP_OFF, GROUP_INACTIVE, GROUP_ACTIVE };

struct simulated_event {
	struct simulated_group *group;
	struct behaviour behaviour;
	uint64_t read_format;
	double count;
	unsigned counter;		   // While its group is active.
	uint64_t count_when_started;	   // On that counter.
	struct perf_event_mmap_page *page; // Of the memory file that is its descriptor.
};

struct simulated_group {
	struct context *context;
	struct simulated_event **events; // array; the leader comes first
	size_t kind;
	bool is_pinned;
	enum group_state state;
	double enabled, running;
};

struct context {
	pid_t tid;
	int faults_fd;			 // A real event. Its count drives all others, and its time is their clock.
	uint64_t faults, clock;		 // As far as they have been accounted for.
	struct simulated_group **groups; // array, in the order of their turns
	bool is_stopped;
	unsigned allowed_kinds; // By its affinity, a bit for each.
	size_t kind;
	uint64_t turns;
	double time_in_turn;
};

// NULL if the thread has no events.
struct context *context_find(pid_t tid);
// Makes one if need be. NULL, with *errnum set, if the real kernel refuses.
struct context *context_for(pid_t tid, int *errnum);
void context_free_if_empty(struct context *context);

// Counts what the thread has done since the latest call, and makes the rotations and migrations that fell due.
void context_catch_up(struct context *context);
// A thread's events are off their counters while it is stopped. These accept any thread.
void context_note_stop(pid_t tid, bool is_stopped);
void context_note_affinity(pid_t tid);
// What rdpmc gives for this value of ecx.
uint64_t context_read_counter(struct context *context, uint32_t selector);
