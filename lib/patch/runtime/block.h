// The memory that perforate and the runtime share. Pointers are the program's, and perforate trusts none of it.
#pragma once

#include "account/state.h"
#include "arch/runtime.h"
#include "base/clock.h"
#include "binary/frame_rule.h"
#include "binary/span.h"
#include "meter/core_meter.h"
#include "tracee/pointer_guard.h"

// What a stub tells the runtime. It lies after the code of its patch.
struct runtime_site {
	uint64_t entry; // The way in.
	uint64_t address;
	const struct value_op *value_code;
	struct frame_rule frame;
	uint16_t hooks, action_count;
	uint16_t work_slot; // In its thread's `extra_time`.
	uint8_t spill;
	uint8_t plain_entry; // What it would be with no counters to read.
	bool is_site;	     // Otherwise it is a hook, a landing or a return address.
	bool is_slow;	     // It needs more of the registers than sp and fp.
	bool uses_fp, awaits_return, is_entry, is_repeat;
	bool ends_frame, follows_pad;
	// What its patch retires on the way to the stub, and on from it: instructions, and branches.
	int8_t before[2], after[2];
	struct action actions[]; // If it `is_repeat`, its instruction follows them.
};

static inline size_t site_insn_offset(size_t action_count)
{
	return (offsetof(struct runtime_site, actions) + action_count * sizeof(struct action) + 7) / 8 * 8;
}

// Memory is taken from the start of the newest segment, by perforate and the threads alike.
struct segment_header {
	uint64_t used, size;
};

// What perforate has answered about addresses. An open hash table, at most half full.
struct address_table {
	uint64_t mask;
	struct address_entry {
		uint64_t key, value;
	} entries[];
};
enum { KEY_DELETED = 1, KEY_ADDRESS_BITS = 56 }; // The rest of a key is for a call site's `frames`.

static inline uint64_t address_hash(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

// NULL if perforate has not been asked.
HOT_PATH const struct address_entry *address_table_find(struct address_table *const *shared, uint64_t key)
{
	const struct address_table *table = __atomic_load_n(shared, __ATOMIC_ACQUIRE);
	for (uint64_t at = address_hash(key);; at++) {
		const struct address_entry *entry = &table->entries[at & table->mask];
		uint64_t found = __atomic_load_n(&entry->key, __ATOMIC_ACQUIRE);
		if (LIKELY(found == key))
			return entry;
		if (!found)
			return NULL;
	}
}

// Both ends are included.
struct runtime_stack {
	struct span span;
	uint64_t id, offset;
	bool shared_thread, is_goroutine;
};

struct stack_table {
	uint64_t count;
	struct runtime_stack stacks[]; // Those of coroutines, sorted.
};

// What could be read when perforate last looked. Sorted, but while it is being changed.
enum { MOST_READABLE = 1024 };
struct readable_table {
	uint64_t count;
	struct span spans[MOST_READABLE];
};

enum { GO_HEAPS = 16 };

// Of an address space. Only perforate writes here, but for the family's tables.
struct runtime_space {
	struct account_family family;
	struct live_settings meter;
	struct core_settings core;
	struct segment_header *segment;
	struct address_table *watches;	  // Return addresses and landings: whether each has a probe.
	struct address_table *call_sites; // The address of each one's struct call_site.
	struct readable_table *readable;  // Or NULL.
	struct stack_table *stacks;
	uint64_t stacks_version; // Odd while they change.
	struct pointer_guard pointer_guard;
	uint32_t work_period;	    // The mean number of crossings from one whose work is timed to the next.
	uint32_t least_attempts;    // To read the CPU's counters. Calibration changes these two.
	int32_t cost_after_reading; // On demand. It is like cost_after_skipping.
	bool reads_every_call;	    // However much that costs.
	bool is_go, has_c_library;
	struct span go_heaps[GO_HEAPS]; // Memory that has goroutines' records, and stays readable.
	struct event_channels events[MAX_LIVE_CHANNELS];
	bool is_clock[MAX_LIVE_CHANNELS], is_uncounted[MAX_LIVE_CHANNELS];
};

// Why the runtime has stopped. The arguments are in brackets.
enum runtime_request {
	REQUEST_COUNTERS = 1,
	REQUEST_MEMORY,	   // (size): a new segment, unless the newest has room.
	REQUEST_WATCH,	   // (address, whether the red zone is dead there)
	REQUEST_LONGJMP,   // (the mangled address in a jmp_buf): find the pointer guard, and watch that address.
	REQUEST_CALL_SITE, // (its key)
	REQUEST_WORD,	   // (address): read it. The arguments become the word, and whether there is one.
	REQUEST_STACK,	   // Which one the frame's registers are on.
	REQUEST_COROUTINE, // (start, end) of a stack that makecontext has been given.
	REQUEST_ACTION,	   // (signal, address) of the action that one of PROBE_SIGNALS is about to get.
	REQUEST_MMAP,	   // (return address, size) of an mmap of code from a file.
	REQUEST_DRAIN,	   // The ring of calls is full.
	REQUEST_READ,	   // (whether it is the crossing's last reading) of the CPU's counters, with their times.
};

// The runtime makes no call that could recurse, and no signal handler runs on its stack.
enum { RUNTIME_STACK_SIZE = 3072, BLOCK_ALIGNMENT = 64, WORK_SLOTS = 8192 };

// A sample that is taken with the same instructions every time, and used later.
struct kept_sample {
	uint64_t fine, switch_head, news;
	struct stop_totals stops;
};

// What a thread has for reading the CPU's counters.
struct runtime_counters {
	// By counter and kind of core. Where there is no such event, it is the blank page.
	const struct perf_event_mmap_page *pages[MAX_CORE_COUNTERS][MAX_CORE_KINDS];
	uint64_t blank_page[16];
	uint64_t stop_counts[MAX_CORE_COUNTERS]; // From perforate.
	struct core_reading first;		 // Of this crossing. Its last goes straight to the meter.
	struct core_times times;
	struct core_meter meter;
	int8_t after[2]; // Of the latest site.
	// On demand, the clock is read before the first reading and after the last, which leaves both out.
	struct kept_sample arrived, resumed;
	uint64_t last_began;				    // When the last reading did.
	uint64_t read_crossings, read_time, slow_crossings; // The account's at the latest reading, and those since.
	bool has_read;					    // In this crossing.
};

// Of a thread. When it has ended, another may have its block.
struct runtime_block {
	struct runtime_frame frame;

	// A crossing is quiet if none of these has changed, and sp is still on the same stack.
	const volatile uint64_t *switch_head, *fault_head;
	volatile uint64_t news; // perforate counts here whatever else it changes.
	uint64_t news_seen;
	uint64_t stack_start, stack_size, stack_offset;
	uint64_t goroutine; // Not 0: its record has the stack's bounds.
	bool shared_thread;
	bool is_between_readings; // The latest crossing ended with a reading of the CPU's counters.
	bool was_quiet;		  // The crossing whose work is being timed.
	uint32_t until_work_is_timed;
	int32_t usual_cost; // These two are the space's, nearer at hand.
	struct live_clock clock;
	struct runtime_space *space;
	const struct runtime_site *site; // Of this crossing, where calls have details.
	struct live_meter meter;
	struct account_thread account;

	// From perforate.
	uint64_t serial;
	bool has_counters, has_trapped;
	struct stop_totals stops;
	const struct perf_event_mmap_page *switch_page, *fault_pages[MAX_FAULT_RINGS];
	struct runtime_stack own_stack, alternate_stack, asked_stack;
	uint8_t *calls; // A ring of call_records.
	uint64_t call_room, calls_taken;

	// To perforate.
	uint64_t request, arguments[2];
	uint64_t calls_made;
	uint64_t signal_mask; // What the program believes that it is.
	uint64_t doubtful_faults;

	uint64_t landing, cleanup; // As in struct thread.
	enum arrival arrival;
	bool is_exiting;
	uint32_t seed;
	uint64_t delay_shared, no_head;
	struct runtime_counters counters;
	uint8_t *free; // The rest of the memory that it took last.
	size_t free_size;
	// By how much the crossings of a site take longer than usual, in fine time. What they do differs, and so does
	// how well the caches and the branch predictor serve them.
	int16_t extra_time[WORK_SLOTS];
};

// What a thread has run since its latest reading on demand, but for the counts.
static inline struct core_interval block_gap(const struct runtime_counters *counters,
					     const struct account_thread *account, uint64_t off_cpu)
{
	return (struct core_interval){ .duration = excess(account->time - off_cpu, counters->read_time),
				       .quiet_crossings = excess(account->crossings - counters->read_crossings,
								 counters->slow_crossings),
				       .slow_crossings = counters->slow_crossings };
}
