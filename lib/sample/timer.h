// Sampling by ptrace alone: a thread is interrupted when it is found running, and looked at when it has stopped.
#pragma once

#include "sample/unwind.h"

struct thread_timer {
	int state, schedule; // Its files in /proc, or -1.
	uint64_t cpu_time;   // At its last stop.
	int64_t credit;	     // Nanoseconds on a CPU that no sample stands for yet.
};

struct thread_timer thread_timer_open(pid_t tid);
void thread_timer_close(struct thread_timer *timer);
// Whether it is on a CPU, or waiting for one.
bool thread_timer_is_running(const struct thread_timer *timer);
// At the stop: false if it has mostly been waiting for a CPU since its last sample.
bool thread_timer_is_due(struct thread_timer *timer, uint64_t period);
// In nanoseconds, or 0 if it is not known.
uint64_t thread_cpu_time(pid_t tid);

// Reads a stopped thread's memory in pieces, as it is needed.
struct stack_window {
	struct task *task;
	struct span span;
	uint8_t bytes[4096]; // No page is smaller.
};
// The snapshot borrows `window`.
struct snapshot snapshot_of_task(struct task *task, uint64_t time, struct stack_window *window);
