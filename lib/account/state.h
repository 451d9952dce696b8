// What a thread accounts in: its open activations, and the sums of those that have ended. The same code keeps this in
// perforate, for threads that trap, and in the program, for threads that do not. So it uses no library, frees nothing,
// and writes only to what its own thread has, apart from a few words that it changes atomically.
//
// Most calls are quiet: nothing but time passes during them. They touch the first fields of each structure alone. To
// that end a clock such as task-clock is kept as its difference from the time, which a quiet call does not change.
#pragma once

#include "account/crossing.h"
#include "account/site_state.h"
#include "base/hints.h"

enum ending { ENDING_RETURNED, ENDING_UNWOUND, ENDING_UNFINISHED };

// Why the figures of an activation are in doubt.
enum doubt {
	DOUBT_MIXED = 1,       // The optimiser has mixed the code with its neighbours.
	DOUBT_END_UNSEEN = 2,  // It was found to have ended only at a later crossing.
	DOUBT_SUSPENDED = 4,   // Other stacks have run on its thread meanwhile.
	DOUBT_HEAD_UNSEEN = 8, // Only the split-off half of the function was seen.
	DOUBT_LIMIT = 16,
};

// Shared by all the processes of a run.
struct run_counts {
	uint64_t delay;			// What all threads have lost to probes.
	uint64_t read_time, read_calls; // What reading counters on demand has taken, and for how many calls.
	uint64_t read_forfeit;		// What was not spent of their budget in time, and no longer may be.
	uint64_t unused[4];
	uint64_t begun[]; // By region: the outermost calls.
};

// What is kept of calls besides their costs. All is 0 if nothing is.
struct detail_settings {
	uint32_t slot_count, string_count; // Of each call's values.
	uint32_t slowest;		   // How many of each region's calls to keep.
	bool has_groups, has_units;
};

struct account_settings {
	uint32_t channel_count, event_count;
	const struct event_channels *events; // Time comes first.
	const bool *is_clock;		     // By channel: it runs with the time while the thread is on a CPU.
	const bool *is_uncounted;	     // By channel: no thread has it.
	uint64_t skip;
	bool announces;	      // Each call, as it ends.
	bool reads_on_demand; // The CPU's counters are read only for the calls that account/sampled_calls.h chooses.
	struct run_counts *run;
	uint32_t numbered_regions; // Those that `run` has room for.
	struct detail_settings details;
};

// The spread of one event over the outermost calls that were not quiet.
struct event_spread {
	uint64_t values, min, max;
	bool is_counted, is_lost; // Whether any call had it, and whether any lacked it.
};

// What only some regions need. By channel come their totals and then their selves, and by event their spreads.
struct event_sums {
	uint64_t outermost, unwound, unfinished, migrated, skipped;
	uint64_t slowest_call;
	uint64_t words[];
};

// Where counters are read on demand, this follows the spreads. By channel come the estimated totals of the calls that
// are covered, and then the totals of the latest call that was read.
struct call_samples {
	uint64_t until_read, stride; // Outermost calls: to the next that is read, and the mean between two.
	uint64_t wall;		     // When one was last due.
	uint64_t read, covered;	     // The calls that were read, and all up to the latest of those.
	uint64_t gaps;		     // Inside them.
	uint64_t words[];
};

// Only where calls have details.
struct region_details {
	uint64_t units, calls_without_units;
	uint64_t least_slow; // A call must take this long to be kept.
	struct kept_call *kept;
	struct region_sums *others; // The group of the keys that found no room.
	uint64_t merge, merged_at;  // For account/inner_log.c: the latest merge that met the region, and its entry.
	uint64_t grouped_selves[];  // By channel: how much of the region's self its groups have been given.
};

// Of one region on one thread, or of one group of its calls. Groups are numbered like regions, from FIRST_GROUP.
struct region_sums {
	uint64_t self, calls;
	uint64_t quiet_calls, quiet_time, quiet_min, quiet_max, slowest_call; // Of outermost calls.
	uint64_t wall, crossings;		  // Inside all outermost calls, with the probes' time.
	struct activation *innermost;		  // On the thread's own stack.
	uint64_t number, shared_number, share_at; // Of the latest call; as the run last gave it; when to ask it again.
	struct call_node *parent, *node;	  // The latest that was looked up.
	uint32_t region, doubts;
	struct event_sums *events;	// Or NULL.
	struct region_details *details; // Or NULL.
	struct region_sums *next;
};

// The calls of a region inside the same others.
struct call_node {
	uint64_t calls, time;
	uint32_t index, parent, region, depth;
	uint64_t *events; // NULL, or by channel what was not quiet, and then whether any call lacked it.
	struct call_node *next, *next_in_bucket;
};

enum activation_flag {
	IS_EVENTFUL = 1, // Something other than time has passed, and `starts` is filled in.
	IS_SKIPPED = 2,
	HAS_MIGRATED = 4,
	IS_TWIN = 8,	     // The one below it has the same body, and gets the same self.
	IS_REPEATING = 16,   // The next entry of its frame is no call.
	IS_CLEANING_UP = 32, // An exception has landed in this inlined copy, and is yet to be caught.
	BEGINS_NODE = 64,    // It is no recursive call within its node.
	IS_READ = 128,	     // On demand. The thread's `gap_counts` at its start follow `starts`.
};

struct activation {
	struct activation *below, *above; // Those above the top are spare.
	uint64_t frame;
	uint64_t return_address; // 0 unless it is awaited.
	struct region_sums *sums;
	struct call_node *node;
	uint64_t *self;
	struct activation *outer; // The innermost other of its region on this stack.
	struct activation *next_in_bucket;
	uint64_t crossing; // The serial number of the one that opened it.
	uint64_t number;
	uint64_t calls;	     // 0 for the second half of a split function; many after a loop of tail calls.
	uint64_t time, wall; // At its start, by its stack's clock.
	struct action action;
	uint32_t depth;
	uint8_t flags, doubts;
	uint64_t starts[]; // By channel.
};

// Follows an activation, where calls have details. Its strings follow its slots.
struct call_details {
	uint64_t serial;      // On its stack.
	uint64_t nested_time; // Of the calls of its own region directly inside it.
	// The code for its return is at this index of that array, which may move. NULL if there is none.
	const struct value_op *const *code;
	uint32_t return_index;
	uint32_t stored; // A bit for each slot that has a value.
	struct value slots[];
};

// Calls that have ended inside those that are open. Each lies inside the open ones that have a lower serial number.
struct inner_entry {
	uint64_t serial, calls, time;
	uint64_t region;
};

struct inner_log {
	struct inner_entry *entries;
	uint32_t count, room;
	uint64_t serials;
};

enum { STACK_BUCKETS = 16 };

// A stack has a clock and counts of its own, which it takes from the thread that runs it. So a thread never touches a
// stack that it has left, and which another thread may have taken.
struct stack {
	struct activation *top, *base; // The base is no call, and lies below all frames.
	uint64_t time, wall;	       // At its latest crossing.
	uint64_t time_offset;	       // From its thread's time.
	uint64_t epoch;		       // Its thread's, when `counts` was brought up to date.
	uint64_t id, thread_serial, delay_seen;
	struct account_thread *thread;
	bool is_goroutine;
	struct stack *next_in_bucket;
	struct inner_log log;
	struct activation *innermost[STACK_BUCKETS]; // Chains by region. The thread's own stack uses the sums instead.
	uint64_t counts[];			     // By channel, its own, and then its thread's as of `epoch`.
};

struct suspended_stack {
	uint64_t crossing; // Of its top.
	struct stack *stack;
};

// A histogram's bucket is counted first in the thread's cache, in the low bits of a word that has its key above them.
// What drops out of the cache goes to rows that the threads share.
enum {
	FIRST_CACHED_BUCKETS = 64,
	MOST_CACHED_BUCKETS = 32768,
	CACHED_COUNT_BITS = 20,
	BUCKET_BITS = 12,
	EVENT_BITS = 8,
	ROW_BUCKETS = 16
};
enum { QUIET_EVENT = (1 << EVENT_BITS) - 1 }; // The times of quiet calls, which stand for every clock.

struct bucket_row {
	uint64_t key;
	struct bucket_row *next_in_bucket;
	uint64_t counts[ROW_BUCKETS];
};

enum { FAMILY_BUCKETS = 8192 };

// The threads of an address space. The tables are made when they are first needed.
struct account_family {
	struct account_settings settings;
	struct stack **stacks;	  // Chains by id: those that are not a thread's own.
	struct bucket_row **rows; // Chains by key.
};

enum { DEEPEST_NODE = 64, MOST_NODES = 50000 }; // Mutual recursion makes paths without end.

// When a thread has ended and its sums have been collected, another may have it.
struct account_thread {
	uint64_t time, wall, crossings;
	uint64_t *self; // Where the time goes until the next crossing.
	struct stack *current, *own;
	uint64_t rival_crossing;   // That of `rival`, or 0.
	struct region_sums **sums; // By region.
	uint32_t sums_count;
	bool has_twins; // `latest` is a twin.
	bool announces;
	bool has_steady_events; // It counts all of them all the time, and calls have no details and are not announced.
	bool is_never_quiet;	// It lacks events that other threads have.
	bool has_worked;	// Something has taken longer than a crossing usually does. Its user clears this.
	uint8_t counted_events; // If they are steady, none is a clock, and each has the next channel. Otherwise 0.
	uint32_t bucket_mask;
	uint64_t *cached_buckets;
	uint32_t details_at; // Where an activation's begin, or 0.

	// Where calls have details. Its user sets `site` before each crossing, and before the thread ends.
	struct site_state site;
	struct detail_settings details; // These two are the family's, nearer at hand.
	struct run_details *run_details;
	uint32_t group_count;
	struct region_sums **groups; // By the number of their key.
	uint64_t merges;
	struct activation *latest; // The one that gets `self`.
	struct activation *rival;  // The most recent that is open on its other stacks, or NULL.
	struct account_family *family;
	uint64_t serial;
	uint64_t epoch;			   // Changes with its events and its stack. No two threads have the same.
	struct stack *frameless;	   // Thread-bound ranges.
	struct stack *nowhere;		   // For NO_STACK.
	struct suspended_stack *suspended; // Sorted. Some may have gone on since.
	uint32_t suspended_count, suspended_room;
	uint64_t delay_seen, probe_time_seen;
	uint64_t *counts, *scratch; // By channel.
	bool *missing;		    // By channel.
	uint64_t unclaimed;	    // The self of no region.
	struct region_sums *first_sums;
	struct call_node root, beyond, *last_node; // `beyond` stands for all that lies past the limits.
	struct call_node **nodes;		   // Chains by parent and region.
	uint32_t node_mask;
	bool tree_is_cut;
	// A gap lies between two readings on demand, and has crossings that read nothing. What passes in it cannot be
	// placed, and so is in no reading. This has it by channel, with the number of gaps in place of the time.
	uint64_t *gap_counts;
	uint64_t open_reads, read_spacing; // Activations; and the time that is wanted between a region's reads.
	uint32_t seed;
	bool has_begun_read; // Its user clears this.
	void *host;	     // For the functions of account/host.h.
};

// A call that has ended. Its values follow its totals.
struct call_record {
	uint64_t number, ended;
	uint32_t region, depth;
	uint8_t ending, doubts;
	bool has_migrated, may_overlap;
	bool is_read, has_gaps; // Where counters are read on demand.
	uint64_t totals[];	// By channel.
};

enum { DEEPEST_CALLER = 64, MOST_INSIDE = 32 };
#define MISSING_CALLERS UINT32_MAX // Stands for frames that could not be seen.

// One of a thread's slowest. Its call_record follows it.
struct kept_call {
	uint64_t rank; // 1 more than its time. 0 while it is unused, or is being written.
	struct kept_call *next;
	uint32_t caller_count, inside_count;
	uint32_t callers[DEEPEST_CALLER]; // Numbers of call sites.
	struct inner_entry inside[MOST_INSIDE];
};

static inline uint64_t *event_totals(struct event_sums *sums)
{
	return sums->words;
}

static inline uint64_t *event_selves(struct event_sums *sums, const struct account_settings *settings)
{
	return sums->words + settings->channel_count;
}

static inline struct event_spread *event_spreads(struct event_sums *sums, const struct account_settings *settings)
{
	return (struct event_spread *)(sums->words + 2 * (size_t)settings->channel_count);
}

static inline struct call_samples *event_samples(struct event_sums *sums, const struct account_settings *settings)
{
	return (struct call_samples *)(event_spreads(sums, settings) + settings->event_count);
}

static inline bool is_read_on_demand(const struct account_settings *settings, size_t event)
{
	return settings->reads_on_demand && settings->events[event].running;
}

static inline size_t event_sums_size(const struct account_settings *settings)
{
	size_t two_vectors = 2 * sizeof(uint64_t) * settings->channel_count;
	return sizeof(struct event_sums) + two_vectors + settings->event_count * sizeof(struct event_spread) +
	       (settings->reads_on_demand ? sizeof(struct call_samples) + two_vectors : 0);
}

static inline size_t values_size(const struct account_settings *settings)
{
	return settings->details.slot_count * sizeof(struct value) +
	       settings->details.string_count * sizeof(struct value_string);
}

static inline struct value_string *strings_after(struct value *slots, const struct account_settings *settings)
{
	return (struct value_string *)(slots + settings->details.slot_count);
}

static inline size_t details_offset(const struct account_settings *settings)
{
	return sizeof(struct activation) +
	       sizeof(uint64_t) * settings->channel_count * (settings->reads_on_demand ? 2 : 1);
}

static inline struct call_details *details_of(const struct account_thread *thread, const struct activation *activation)
{
	return (struct call_details *)((uintptr_t)activation + thread->details_at);
}

static inline size_t activation_size(const struct account_settings *settings)
{
	return details_offset(settings) +
	       (settings->details.slot_count ? sizeof(struct call_details) + values_size(settings) : 0);
}

static inline size_t region_details_size(const struct account_settings *settings)
{
	return sizeof(struct region_details) + settings->channel_count * sizeof(uint64_t);
}

static inline struct value *record_values(struct call_record *record, const struct account_settings *settings)
{
	return (struct value *)(record->totals + settings->channel_count);
}

static inline size_t call_record_size(const struct account_settings *settings)
{
	return sizeof(struct call_record) + settings->channel_count * sizeof(uint64_t) + values_size(settings);
}

static inline struct call_record *kept_record(struct kept_call *kept)
{
	return (struct call_record *)(kept + 1);
}
