// An x86 PMU that really counts, for one single-threaded program on a machine without one. It single-steps the program,
// and stands in for rdpmc and for the events' pages. Linked into perforate-stepped.
//
// A cycle is a third of an instruction. With STEPPED_SWITCHES=N, every Nth rdpmc comes with a context switch.
#include "arch/stub.h"
#include "base/file.h"
#include "base/text.h"
#include "counter/kernel.h"
#include "trace/task.h"
#include "trace/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <x86intrin.h>

bool __real_task_syscall(struct task *task, uint64_t instruction, long number, const uint64_t arguments[6],
			 int64_t *result);
void __real_task_resume(struct task *task, enum resume how, int signal);
void __real_arch_run_empty_calls(const uint8_t *code, uint64_t blocks, struct runtime_frame *block, size_t count);
bool __wrap_task_syscall(struct task *task, uint64_t instruction, long number, const uint64_t arguments[6],
			 int64_t *result);
void __wrap_task_resume(struct task *task, enum resume how, int signal);
void __wrap_arch_run_empty_calls(const uint8_t *code, uint64_t blocks, struct runtime_frame *block, size_t count);
void __wrap_arch_evict(const volatile void *address);
int __wrap_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int leader);
size_t __wrap_kernel_read_group(int leader, uint64_t *words, size_t capacity);
bool __wrap_kernel_enable_group(int leader);
char *__wrap_kernel_setting(const char *path);
char **__wrap_kernel_folder(const char *path);

enum { WIDTH = 48, TRAP_FLAG = 0x100, MOST_EVENTS = 256, PAGE_BYTES = 4096 };
static const uint64_t near_wrap = (UINT64_C(1) << WIDTH) - 5000;
static const uint8_t rdpmc[] = { 0x0f, 0x33 };

static uint64_t program[PERF_COUNT_HW_MAX], own[PERF_COUNT_HW_MAX]; // By generic event.
static bool program_is_counted;

// Each is a memory file, which all its descriptors and mappings share.
static struct event {
	ino_t file;
	const struct event *leader;
	const uint64_t *count;
	uint64_t start;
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

static void add_event(int fd, uint64_t config, const uint64_t *counts, const struct event *leader)
{
	struct stat status;
	if (event_count == MOST_EVENTS || ftruncate(fd, PAGE_BYTES) != 0 || fstat(fd, &status) != 0)
		abort();
	struct event *event = &events[event_count++];
	*event = (struct event){ status.st_ino, leader ? leader : event, counts + config, counts[config],
				 mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) };
	event->page->cap_user_rdpmc = true;
	event->page->pmc_width = WIDTH;
	event->page->index = (uint32_t)config + 1;
	event->page->offset = (int64_t) - (near_wrap + event->start);
	program_is_counted |= counts == program;
}

int __wrap_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int leader)
{
	if (attr->type != PERF_TYPE_HARDWARE) // Every step would be a context switch.
		return -ENOENT;
	int fd = memfd_create("", MFD_CLOEXEC);
	add_event(fd, attr->config, tid ? program : own, event_at(leader));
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
			words[size++] = *events[i].count - events[i].start;
	words[0] = size - 3;
	words[1] = words[2] = __rdtsc();
	return size;
}

char *__wrap_kernel_setting(const char *path)
{
	return text_equal(path, PMU_FOLDER "/cpu/type") ? text_copy("4") : NULL;
}

char **__wrap_kernel_folder(const char *path)
{
	char **names = NULL;
	if (text_equal(path, PMU_FOLDER))
		arrput(names, text_copy("cpu"));
	return names;
}

static int open_programs(const struct task *task, int64_t fd)
{
	SCOPED(free) char *path = text_format("/proc/%d/fd/%d", task->tid, (int)fd);
	return open(path, O_RDWR | O_CLOEXEC);
}

bool __wrap_task_syscall(struct task *task, uint64_t instruction, long number, const uint64_t arguments[6],
			 int64_t *result)
{
	struct perf_event_attr attr;
	if (number != SYS_perf_event_open)
		return __real_task_syscall(task, instruction, number, arguments, result);
	// The type, which is 0, does for an empty name.
	if (!task_read(task, arguments[0], &attr, sizeof attr) ||
	    !__real_task_syscall(task, instruction, SYS_memfd_create, (uint64_t[6]){ arguments[0] }, result))
		return false;
	SCOPED(descriptor_close) int fd = open_programs(task, *result);
	SCOPED(descriptor_close) int leader = open_programs(task, (int64_t)arguments[3]);
	add_event(fd, attr.config, program, event_at(leader));
	return true;
}

static void retire(uint64_t *counts, const uint8_t *code)
{
	struct insn insn;
	arch_decode(code, INSN_MAX_SIZE, 0, &insn);
	counts[PERF_COUNT_HW_INSTRUCTIONS]++;
	counts[PERF_COUNT_HW_CPU_CYCLES] += 3;
	counts[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] += insn.flow != FLOW_NEXT && insn.flow < FLOW_SYSCALL;
}

static uint64_t read_counter(uint64_t *counts, uint32_t index)
{
	static uint64_t reads;
	const char *period = getenv("STEPPED_SWITCHES");
	uint64_t value = (near_wrap + counts[index]) & ((UINT64_C(1) << WIDTH) - 1);
	retire(counts, (const uint8_t[INSN_MAX_SIZE]){ 0x90 });
	if (!period || counts == own || ++reads % strtoull(period, NULL, 10))
		return value;
	for (size_t i = 0; i < event_count; i++)
		events[i].page->lock += 2;
	return ~value;
}

// Returns once the program has a stop of another kind to report.
void __wrap_task_resume(struct task *task, enum resume how, int signal)
{
	if (how != RESUME_RUN || !program_is_counted || task->inside_syscall) {
		__real_task_resume(task, how, signal);
		return;
	}
	for (;; signal = 0, task->regs_loaded = false) {
		struct user_regs_struct *regs = (struct user_regs_struct *)task_change_regs(task);
		uint8_t code[INSN_MAX_SIZE] = { 0 };
		siginfo_t info = { 0 };
		task_read(task, regs->rip, code, sizeof code);
		if (!memcmp(code, rdpmc, sizeof rdpmc)) {
			uint64_t value = read_counter(program, (uint32_t)regs->rcx);
			regs->rax = (uint32_t)value;
			regs->rdx = (uint16_t)(value >> 32);
			regs->rip += sizeof rdpmc;
			task_flush_regs(task);
			continue;
		}
		retire(program, code);
		__real_task_resume(task, RESUME_STEP, signal);
		if (waitid(P_PID, (id_t)task->tid, &info, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0 ||
		    info.si_status != SIGTRAP || !task_signal_info(task, &info) ||
		    (info.si_code != TRAP_TRACE && info.si_code != TRAP_BRKPT))
			return;
		waitpid(task->tid, NULL, __WALL);
	}
}

// Runs before each instruction of perforate's own stubs.
static void on_own_step(int signal, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	(void)signal;
	(void)info;
	if (!memcmp((const void *)regs[REG_RIP], rdpmc, sizeof rdpmc)) {
		uint64_t value = read_counter(own, (uint32_t)regs[REG_RCX]);
		regs[REG_RAX] = (uint32_t)value;
		regs[REG_RDX] = (uint16_t)(value >> 32);
		regs[REG_RIP] += (greg_t)sizeof rdpmc;
	}
	retire(own, (const uint8_t *)regs[REG_RIP]);
}

void __wrap_arch_run_empty_calls(const uint8_t *code, uint64_t blocks, struct runtime_frame *block, size_t count)
{
	struct sigaction action = { .sa_sigaction = on_own_step, .sa_flags = SA_SIGINFO }, former;
	sigaction(SIGTRAP, &action, &former);
	__writeeflags(__readeflags() | TRAP_FLAG);
	__real_arch_run_empty_calls(code, blocks, block, count);
	__writeeflags(__readeflags() & ~(uint64_t)TRAP_FLAG);
	sigaction(SIGTRAP, &former, NULL);
}
