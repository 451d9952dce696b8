// Shared by the files of lib/probe.
#pragma once

#include "meter/meter.h"
#include "probe/patch.h"
#include "probe/probe.h"
#include "probe/recorder.h"
#include "probe/translation.h"

// Breakpoints that perforate needs for itself.
enum hook {
	HOOK_LOADER = 1,
	HOOK_SET_LANDING = 2, // An unwinder has chosen where an exception lands.
	HOOK_FORCED_UNWIND = 4,
	HOOK_LONGJMP = 8,
	HOOK_MAKECONTEXT = 16,
	HOOK_SWAPCONTEXT = 32,
	HOOK_RESOLVER = 64,
	HOOK_LEAK_CHECK = 128,
	HOOK_SYSCALL = 256, // One that may be about signals, or about the protection of memory.
	HOOK_SETCONTEXT = 512,
	HOOK_CATCH = 1024,
};

// The record outlives the trap: a thread may have hit it just before it was taken out.
struct breakpoint {
	struct insn insn;
	struct relocated relocated;
	uint64_t slot;		 // Where the relocated code is, or 0 until it is first needed.
	const struct site *site; // Or NULL.
	unsigned hooks;
	unsigned expected; // By how many threads, as a landing or as a resolver's return.
	bool planted, trap_noted;
	bool pinned;		  // It stays, as a return address that stubs rely on.
	const char *why_it_traps; // Once it is known that no jump can take its place.
	uint64_t generation;	  // Of its latest change in memory.
};

// Memory of perforate's in the program, for relocated instructions.
struct arena {
	uint64_t start;
	uint64_t *owners; // array: the address of each slot's breakpoint, or 0
	size_t vacant;
};

struct loaded {
	struct module module;
	struct site_plan *plan;
	size_t sites_seen, ifuncs_seen;
	bool slots_read;
};

struct coroutine_stack {
	struct span span; // Both ends are included.
	uint64_t id;
	bool announced; // By makecontext, so that switches to and from it are seen too.
};

// What to add to an address on the current stack, and which stack that is.
struct position {
	uint64_t stack, offset;
	bool shared_thread;
};

// Where a signal handler will return to.
struct replay {
	uint64_t stack, sp, address;
	const struct thread *owner; // Of stack 0.
	bool crossed; // The site there has been crossed, but its instruction had not run: the next trap there is no
		      // crossing.
};

struct address_pair {
	uint64_t key, value;
};

// An address space.
struct image {
	struct prober *prober;
	struct thread **threads; // array
	struct {
		uint64_t key;
		struct breakpoint *value;
	} * breakpoints;			// map
	struct arena *arenas;			// array
	struct loaded *modules;			// array
	struct coroutine_stack *stacks;		// array, sorted
	struct replay *replays;			// array
	struct patch_entry *patches;		// array, sorted
	struct address_pair *patched_bytes;	// map: from each byte of a window or a hop to its patch's code
	struct address_pair *stacked_addresses; // map: code addresses that were on some stack when it was attached to
	bool *ring_places;			// array: which are in use
	bool has_directory;
	struct translator translator;
	uint64_t generation, layout_generation;
	uint64_t loader_state; // The address of r_debug.r_state, or 0.
	bool probed;	       // It has, or will have, breakpoints.
	bool loader_adding, started, is_go, releasing;
};

// The kernel's struct sigaction.
struct trap_action {
	uint64_t handler, flags, restorer, mask;
};

struct totals {
	uint64_t *channels;
	bool *missing;
};

// Threads that share signal handlers.
struct process {
	size_t members;
	struct trap_action trap_action;
	struct totals ended; // Of the threads that have gone.
};

struct resolving {
	uint64_t return_address, resolver;
	struct site_plan *plan;
};

// The rest of a write that a stop cut short.
struct transfer {
	struct regs call; // As the program will see its call end, with the count so far.
	uint64_t size;
	bool is_active, is_inside;
};

struct thread {
	struct task *task;
	struct image *image;
	struct process *process;
	struct meter *meter;
	struct account_thread *account;
	struct totals summed;	  // The latest reading for process scope.
	uint64_t generation_seen; // The image's, when it was last resumed.
	bool is_new;		  // It has not had its first stop.
	bool held;		  // Kept stopped until the other threads have been let go.
	uint64_t resume_at;	  // Not 0: it is running an empty interval, and then goes on here.

	struct transfer transfer;
	struct ring ring;
	struct translation translation;

	struct span own_stack, alternate_stack;
	struct position alternate_position;

	uint64_t landing; // Where an exception or longjmp is about to land, or 0.
	enum arrival arrival;
	uint64_t cleanup; // Where a thread that is exiting goes when the landings below are done, or 0.
	bool is_exiting;
	struct resolving *resolving; // array

	uint64_t signal_mask; // What the program believes that it is.
	bool entering_handler;
	struct regs interrupted; // By the signal whose handler it is entering.
	bool watching_handler;	 // Its system calls stop, until SIGTRAP is blocked or not as it was before the handler.
	bool blocked_before_handler;
};

struct hook_site {
	uint64_t address;
	enum hook hook;
};

struct prober {
	struct probe_options options;
	struct calibration *calibration;
	size_t channel_count;
	struct recorder recorder;
	size_t rings_made, doubtful_faults;
	bool patching, was_attached, lost_records, saw_changed_code;
	bool records_translated; // Crossings in translated code may do without a stop.
	bool wants_ticks;
	uint32_t *whole_run_regions; // array
	bool whole_run, has_program, has_started, releasing, hurrying;
	struct {
		const struct binary *key;
		struct hook_site *value;   // array
	} * hooks;			   // map
	const struct site **aliases_known; // array
	bool *missed;			   // array, by region
	struct account_thread *run;	   // Holds REGION_WHOLE_RUN.
	struct totals run_totals;
	pid_t first_tid;
	uint64_t last_end;
	struct image *attaching; // Until all its threads have stopped.
	struct stop *gathered;	 // array: those that have
};

void prober_problem(struct prober *prober, const char *format, ...) PRINTF_LIKE(2, 3);
void prober_note_trap(struct thread *thread, struct breakpoint *breakpoint, const char *reason);
void prober_lose_records(struct prober *prober);
void prober_note_changed_code(struct prober *prober);
void prober_miss_site(struct thread *thread, const struct site *site);

// threads.c
struct image *image_fork(const struct image *parent);
struct image *image_create(struct prober *prober);
// `process` is NULL for a new one.
struct thread *thread_begin(struct task *task, struct image *image, struct process *process);
// Frees the thread, and its image and process with their last thread. The task is left alone.
void thread_end(struct thread *thread);
void thread_resume(struct thread *thread, int signal);
// Whether its next crossing may need more than a record can tell.
bool thread_needs_stops(const struct thread *thread);
struct open_regions thread_open_regions(const struct thread *thread);
// False if a seccomp filter might kill the thread for a system call of perforate's.
bool thread_may_inject(const struct thread *thread);
// A negated errno on failure.
int64_t thread_syscall(struct thread *thread, long number, const uint64_t arguments[6]);

// counting.c
struct totals totals_create(const struct prober *prober);
void totals_release(struct totals *totals);
void counting_start(struct thread *thread);
// For a thread whose image is ready: starts what must count from its first instruction.
void counting_begin_thread(struct thread *thread);
void counting_end_thread(struct thread *thread);
void counting_end_run(struct prober *prober, bool program_ended);
// Fills in the reading.
void counting_cross(struct thread *thread, struct crossing *crossing);
// And the actions of `site`, which may be NULL. If that ends a frame, `insn` goes into the census, unless it is NULL.
void counting_cross_site(struct thread *thread, struct crossing *crossing, const struct site *site,
			 const struct insn *insn);

// arena.c
bool arena_ensure_near(struct thread *thread, struct span code);
// 0 if no room can be had near it.
uint64_t arena_take_slot(struct thread *thread, uint64_t address);
// Slots in a row, for a patch. 0 if there are none to spare.
uint64_t arena_take_room(struct thread *thread, uint64_t address, size_t size);
void arena_free_slot(struct image *image, uint64_t slot);
// The address of the breakpoint whose slot holds `pc`, or 0.
uint64_t arena_owner(const struct image *image, uint64_t pc);
bool arenas_hold(const struct image *image, uint64_t address);
// These are 0 while there is no arena.
uint64_t arena_empty_interval(const struct image *image);
uint64_t arena_empty_interval_trap(const struct image *image);
uint64_t arena_scratch(const struct image *image); // Room for a struct trap_action.
// Where the thread can be made to run a system call, or 0.
uint64_t arena_syscall_instruction(struct image *image);
void arenas_unmap(struct thread *thread);
void arenas_forget_unmapped(struct image *image, const struct mapping *mappings);
void arenas_release(struct image *image);

// breakpoints.c
struct breakpoint *breakpoint_at(struct image *image, uint64_t address);
// NULL if the code there cannot be probed.
struct breakpoint *breakpoint_plant(struct thread *thread, uint64_t address);
// The same, under a patch that is not live and is to stay.
struct breakpoint *breakpoint_plant_trap(struct thread *thread, uint64_t address);
void breakpoint_unplant(struct thread *thread, struct breakpoint *breakpoint);
// Fills in what a record of it must hold. NULL, or why only a stop will do.
const char *breakpoint_describe_stub(const struct breakpoint *breakpoint, struct stub_request *request);
// Where the thread goes on after the trap.
uint64_t breakpoint_way_past(struct thread *thread, struct breakpoint *breakpoint);
// Moves a thread that is in relocated code to the original. Returns the breakpoint that it will hit again, or NULL.
struct breakpoint *breakpoint_leave_slot(struct thread *thread);
// For code that has been unmapped.
void breakpoints_forget(struct image *image, struct span span);
// Makes a forked child's memory agree with its records, for those that changed after `generation`.
void breakpoints_rewrite_since(struct thread *thread, uint64_t generation);

// loading.c
struct loaded *image_module_at(const struct image *image, uint64_t address);
// After an exec, or on attaching. False if the executable cannot be measured.
bool image_load_first(struct thread *thread, bool is_running);
void image_forget_unmapped(struct thread *thread, const struct mapping *mappings);
void image_loader_called(struct thread *thread);
void image_rescan(struct thread *thread);
void image_plant_new_sites(struct thread *thread);

// hooks.c
// An array, by link-time address.
const struct hook_site *hooks_of(struct prober *prober, const struct loaded *loaded);
bool binary_has_sanitizer(struct binary *bin);
void hooks_run(struct thread *thread, const struct breakpoint *breakpoint);
// Plants a breakpoint that stays until the thread has come there and said so.
bool hooks_expect(struct thread *thread, uint64_t address);
void hooks_arrived(struct thread *thread, uint64_t address);

// ifuncs.c
void ifuncs_read_resolved(struct thread *thread);
void ifuncs_resolver_called(struct thread *thread, uint64_t address);
void ifuncs_check_return(struct thread *thread, uint64_t address);
void ifuncs_find_aliases(struct thread *thread, const struct breakpoint *breakpoint);

// stacks.c
struct position stack_position(struct thread *thread, const struct regs *regs);
void stack_find_own(struct thread *thread, const struct mapping *mappings, uint64_t inside);
void stack_announce(struct image *image, struct span span);
// On attaching: a signal handler that is running may return to any of these.
void stack_note_code_addresses(struct thread *thread);
void stack_note_handler(struct thread *thread);
// The canonical frame address by `rule`, or 0.
uint64_t stack_frame(struct task *task, const struct regs *regs, struct frame_rule rule);
// Or 0. `regs` is NULL for any but the innermost frame.
uint64_t stack_return_address(struct task *task, const struct regs *regs, struct frame_rule rule, uint64_t frame);
struct frame_rule stack_rule_at(const struct image *image, uint64_t pc);

// signals.c
void signals_read_state(struct thread *thread, bool is_running);
// Undoes what a trap did to a blocked or ignored SIGTRAP.
void signals_repair(struct thread *thread);
void signals_note_syscall(struct thread *thread);
void signals_deliver(struct thread *thread, int signal);
void signals_handler_entered(struct thread *thread);
void signals_syscall_stop(struct thread *thread);

// transfers.c
// At a stop that the thread would not have had alone. True if it now has a write to finish.
bool transfer_undo_interruption(struct thread *thread);
// At every stop, before its registers are looked at.
void transfer_note_stop(struct thread *thread, enum stop_kind kind);

// trap.c
// False if the SIGTRAP is the program's own.
bool trap_handle(struct thread *thread, uint64_t time);
// Before the program or anyone else sees the thread's registers: puts it where it would be without probes.
void trap_return_to_original(struct thread *thread);
void trap_forget_replays(struct thread *thread);

// release.c
// `stopped` is a thread whose stop is being handled, or NULL. It will be the last to go.
void image_release(struct image *image, struct thread *stopped);
// At an interrupt or a group-stop: lets the thread go, or sends it on to a stop where that is safe.
void thread_release(struct thread *thread);
void image_release_held(struct image *image);
