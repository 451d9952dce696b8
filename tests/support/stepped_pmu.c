// An x86 PMU that really counts, for one single-threaded program on a machine without one. It single-steps the program,
// and stands in for rdpmc and for the events' pages. Linked into perforate-stepped.
//
// An instruction takes three cycles. With STEPPED_SWITCHES=N, every Nth rdpmc comes with a context switch. With
// STEPPED_MOVES=N there are two kinds of core, and the program moves to the other every N instructions. With
// STEPPED_SLOW, rdpmc is taken to be costly.
#include "arch/stub.h"
#include "base/containers.h"
#include "base/text.h"
#include "counter/kernel.h"
#include "trace/task.h"
#include "trace/wait.h"

#include <errno.h>

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <unistd.h>
#include <x86intrin.h>

void __real_task_resume(struct task *task, enum resume how, int signal);
void __real_arch_run_empty_calls(const uint8_t *code, uint64_t blocks, struct runtime_frame *block, size_t count);
bool __wrap_reads_are_costly(double nanoseconds_per_counter);
void __wrap_task_resume(struct task *task, enum resume how, int signal);
void __wrap_arch_run_empty_calls(const uint8_t *code, uint64_t blocks, struct runtime_frame *block, size_t count);
void __wrap_arch_evict(const volatile void *address);
int __wrap_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int leader);
size_t __wrap_kernel_read_group(int leader, uint64_t *words, size_t capacity);
bool __wrap_kernel_enable_group(int leader);
char *__wrap_kernel_setting(const char *path);
char **__wrap_kernel_folder(const char *path);

enum { SMALL_CORE_TYPE = 10, WIDTH = 48, TRAP_FLAG = 0x100, MOST_EVENTS = 512, PAGE_BYTES = 4096 };
static const uint64_t near_wrap = (UINT64_C(1) << WIDTH) - 5000;
static const uint8_t rdpmc[] = { 0x0f, 0x33 }, rdtsc[] = { 0x0f, 0x31 };

// By kind of core and generic event.
static uint64_t program[2][PERF_COUNT_HW_MAX], own[PERF_COUNT_HW_MAX];
static uint64_t *current = program[0];
static bool program_is_counted;

// Each is a memory file, which all its descriptors and mappings share.
static struct event {
	ino_t file;
	const struct event *leader;
	const uint64_t *counts;
	uint32_t config;
	uint64_t start, opened, opened_here; // The count, and the two clocks.
	struct perf_event_mmap_page *page;
} events[MOST_EVENTS];
static size_t event_count;

static const struct event *event_at(int fd)
{
	struct stat status;
	for (size_t i = fstat(fd, &status) == 0 ? event_count : 0; i--;)
		if (events[i].file == status.st_ino)
			return &events[i];
	return NULL;
}

static uint64_t setting(const char *name)
{
	const char *text = getenv(name);
	return text ? strtoull(text, NULL, 10) : 0;
}

// Time is told in cycles.
static uint64_t time_enabled(const struct event *event)
{
	return (event->counts == own ? *own : *program[0] + *program[1]) - event->opened;
}

static uint64_t time_running(const struct event *event)
{
	return *event->counts - event->opened_here;
}

static void update_page(const struct event *event)
{
	bool is_active = event->counts == own || event->counts == current;
	event->page->lock += 2;
	event->page->index = is_active ? event->config + 1 : 0;
	event->page->offset = (int64_t)((is_active ? -near_wrap : event->counts[event->config]) - event->start);
	event->page->time_enabled = time_enabled(event);
	event->page->time_running = time_running(event);
}

static void add_event(int fd, uint32_t config, const uint64_t *counts, const struct event *leader)
{
	struct stat status;
	if (event_count == MOST_EVENTS || ftruncate(fd, PAGE_BYTES) != 0 || fstat(fd, &status) != 0)
		abort();
	struct event *event = &events[event_count++];
	*event = (struct event){ status.st_ino,	 leader ? leader : event,
				 counts,	 config,
				 counts[config], 0,
				 *counts,	 mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) };
	event->opened = time_enabled(event);
	event->page->cap_user_rdpmc = true;
	event->page->pmc_width = WIDTH;
	update_page(event);
	program_is_counted |= counts != own;
}

int __wrap_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int leader)
{
	if (attr->type != PERF_TYPE_HARDWARE) // Every step would be a context switch.
		return -ENOENT;
	int fd = memfd_create("", MFD_CLOEXEC);
	add_event(fd, (uint32_t)attr->config, tid ? program[attr->config >> 32 == SMALL_CORE_TYPE] : own,
		  event_at(leader));
	return fd;
}

// perforate itself is not stepped, so the work on which it tries its events is counted here.
void __wrap_arch_evict(const volatile void *address)
{
	(void)address;
	for (size_t i = 0; i < COUNT_OF(own); i++)
		own[i]++;
}

bool __wrap_kernel_enable_group(int leader)
{
	return event_at(leader);
}

size_t __wrap_kernel_read_group(int leader, uint64_t *words, size_t capacity)
{
	const struct event *first = event_at(leader);
	size_t size = 3;
	for (size_t i = 0; i < event_count && size < capacity; i++)
		if (events[i].leader == first)
			words[size++] = events[i].counts[events[i].config] - events[i].start;
	words[0] = size - 3;
	words[1] = time_enabled(first);
	words[2] = time_running(first);
	return size;
}

char *__wrap_kernel_setting(const char *path)
{
	static const char *const files[][2] = { { "cpu/type", "4" },
						{ "cpu_core/type", "4" },
						{ "cpu_atom/type", "10" },
						{ "cpu_core/cpus", "0-1023" },
						{ "cpu_atom/cpus", "0-1023" } };
	for (size_t i = 0; text_starts(path, PMU_FOLDER "/") && i < COUNT_OF(files); i++)
		if (text_equal(path + strlen(PMU_FOLDER "/"), files[i][0]))
			return text_copy(files[i][1]);
	return NULL;
}

char **__wrap_kernel_folder(const char *path)
{
	char **names = NULL;
	if (text_equal(path, PMU_FOLDER))
		arrput(names, text_copy(setting("STEPPED_MOVES") ? "cpu_atom" : "cpu"));
	if (names && setting("STEPPED_MOVES"))
		arrput(names, text_copy("cpu_core"));
	return names;
}

// Each step takes longer than an exit to a hypervisor would.
bool __wrap_reads_are_costly(double nanoseconds_per_counter)
{
	(void)nanoseconds_per_counter;
	return setting("STEPPED_SLOW");
}

static void count_instruction(uint64_t *counts, bool is_branch)
{
	counts[PERF_COUNT_HW_INSTRUCTIONS]++;
	counts[PERF_COUNT_HW_CPU_CYCLES] += 3;
	counts[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] += is_branch;
}

static void retire(uint64_t *counts, const uint8_t *code)
{
	struct insn insn;
	arch_decode(code, INSN_MAX_SIZE, 0, &insn);
	count_instruction(counts, insn.flow != FLOW_NEXT && insn.flow < FLOW_SYSCALL);
}

static uint64_t read_counter(uint64_t *counts, uint32_t index)
{
	static uint64_t reads;
	uint64_t period = setting("STEPPED_SWITCHES");
	uint64_t value = (near_wrap + counts[index]) & ((UINT64_C(1) << WIDTH) - 1);
	retire(counts, (const uint8_t[INSN_MAX_SIZE]){ 0x90 });
	if (!period || counts == own || ++reads % period)
		return value;
	for (size_t i = 0; i < event_count; i++)
		events[i].page->lock += 2;
	return ~value;
}

// The work of a crossing reads the clock, and no count needs its instructions. Stepping through them is slow, so they
// run freely until the next rdpmc faults. Where reads are costly, the clock is also read twice outside that work.
static bool begins_work(const uint8_t *code, uint64_t *counts, unsigned *clock_reads)
{
	enum { SOME_INSTRUCTIONS = 1234 };
	if (memcmp(code, rdtsc, sizeof rdtsc) != 0 || ++*clock_reads <= (setting("STEPPED_SLOW") ? 2 : 0))
		return false;
	for (uint64_t i = SOME_INSTRUCTIONS + __rdtsc() % 64; i; i--)
		count_instruction(counts, i % 5 == 0);
	return true;
}

static void move_if_due(void)
{
	static uint64_t steps;
	uint64_t period = setting("STEPPED_MOVES");
	if (!period || ++steps % period)
		return;
	current = program[current == program[0]];
	for (size_t i = 0; i < event_count; i++)
		update_page(&events[i]);
}

static bool is_at_rdpmc(struct task *task)
{
	uint8_t code[sizeof rdpmc];
	task->regs_loaded = false;
	return task_read(task, arch_pc(task_regs(task)), code, sizeof code) && !memcmp(code, rdpmc, sizeof code);
}

// Returns once the program has a stop of another kind to report.
void __wrap_task_resume(struct task *task, enum resume how, int signal)
{
	static bool runs_freely;
	static unsigned clock_reads;
	if (how != RESUME_RUN || !program_is_counted || task->inside_syscall) {
		__real_task_resume(task, how, signal);
		return;
	}
	for (;; signal = 0, task->regs_loaded = false) {
		struct user_regs_struct *regs = (struct user_regs_struct *)task_change_regs(task);
		uint8_t code[INSN_MAX_SIZE] = { 0 };
		siginfo_t info = { 0 };
		move_if_due();
		task_read(task, regs->rip, code, sizeof code);
		if (!memcmp(code, rdpmc, sizeof rdpmc)) {
			uint64_t value = read_counter(current, (uint32_t)regs->rcx);
			regs->rax = (uint32_t)value;
			regs->rdx = (uint16_t)(value >> 32);
			regs->rip += sizeof rdpmc;
			task_flush_regs(task);
			runs_freely = false;
			clock_reads = 0;
			continue;
		}
		runs_freely = runs_freely || begins_work(code, current, &clock_reads);
		retire(current, code);
		__real_task_resume(task, runs_freely ? RESUME_RUN : RESUME_STEP, signal);
		if (waitid(P_PID, (id_t)task->tid, &info, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0)
			return;
		bool is_ours = runs_freely ? info.si_status == SIGSEGV && is_at_rdpmc(task)
					   : info.si_status == SIGTRAP && task_signal_info(task, &info) &&
						     (info.si_code == TRAP_TRACE || info.si_code == TRAP_BRKPT);
		if (!is_ours)
			return;
		waitpid(task->tid, NULL, __WALL);
	}
}

// Runs before each instruction of perforate's own stubs, and when rdpmc faults.
static void on_own_step(int signal, siginfo_t *info, void *context)
{
	static unsigned clock_reads;
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	(void)info;
	if (!memcmp((const void *)regs[REG_RIP], rdpmc, sizeof rdpmc)) {
		uint64_t value = read_counter(own, (uint32_t)regs[REG_RCX]);
		regs[REG_RAX] = (uint32_t)value;
		regs[REG_RDX] = (uint16_t)(value >> 32);
		regs[REG_RIP] += (greg_t)sizeof rdpmc;
		regs[REG_EFL] |= TRAP_FLAG;
		clock_reads = 0;
	} else if (signal == SIGSEGV) {
		abort();
	}
	if (begins_work((const uint8_t *)regs[REG_RIP], own, &clock_reads))
		regs[REG_EFL] &= ~TRAP_FLAG;
	retire(own, (const uint8_t *)regs[REG_RIP]);
}

void __wrap_arch_run_empty_calls(const uint8_t *code, uint64_t blocks, struct runtime_frame *block, size_t count)
{
	struct sigaction action = { .sa_sigaction = on_own_step, .sa_flags = SA_SIGINFO }, former_trap, former_fault;
	sigaction(SIGTRAP, &action, &former_trap);
	sigaction(SIGSEGV, &action, &former_fault);
	__real_arch_run_empty_calls(code, blocks, block, count);
	__writeeflags(__readeflags() & ~(uint64_t)TRAP_FLAG);
	sigaction(SIGTRAP, &former_trap, NULL);
	sigaction(SIGSEGV, &former_fault, NULL);
}
