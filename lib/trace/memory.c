#include "trace/memory.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "base/text.h"
#include "trace/wait.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

enum { HELD_PAGE_SIZE = 4096 };

struct held_page {
	uint64_t start;
	size_t changed_start, changed_end;
	bool is_writable;
	uint8_t bytes[HELD_PAGE_SIZE];
};

static int memory_of(struct task *task)
{
	if (task->space->memory < 0) {
		SCOPED(free) char *path = text_format("/proc/%d/mem", task->tid);
		task->space->memory = open(path, O_RDWR | O_CLOEXEC);
		task->space->is_borrowed = descriptor_is_reserved(task->space->memory);
	}
	return task->space->memory;
}

static void give_back_memory(struct space *space)
{
	if (!space->is_borrowed)
		return;
	descriptor_close(space->memory);
	space->memory = -1;
}

void task_open_memory(struct task *task)
{
	memory_of(task);
	give_back_memory(task->space);
}

bool task_memory_is_forbidden(const struct task *task)
{
	SCOPED(free) char *path = text_format("/proc/%d/maps", task->tid);
	SCOPED(descriptor_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 && (errno == EACCES || errno == EPERM);
}

// For kernels that refuse /proc/PID/mem. One of `into` and `from` is NULL.
static bool transfer_by_words(const struct task *task, uint64_t address, uint8_t *into, const uint8_t *from,
			      size_t size)
{
	for (size_t done = 0; done < size;) {
		uint64_t word, at = address + done, skip = at % sizeof word;
		size_t part = LESSER(size - done, sizeof word - skip);
		if (request(PTRACE_PEEKDATA, task->tid, at - skip, (uintptr_t)&word) != 0)
			return false;
		if (into)
			memcpy(into + done, (uint8_t *)&word + skip, part);
		else if (from)
			memcpy((uint8_t *)&word + skip, from + done, part);
		if (!into && request(PTRACE_POKEDATA, task->tid, at - skip, word) != 0)
			return false;
		done += part;
	}
	return true;
}

static bool read_now(struct task *task, uint64_t address, void *bytes, size_t size)
{
	bool whole = pread(memory_of(task), bytes, size, (off_t)address) == (ssize_t)size;
	give_back_memory(task->space);
	return whole || transfer_by_words(task, address, bytes, NULL, size);
}

static bool write_now(struct task *task, uint64_t address, const void *bytes, size_t size)
{
	bool whole = pwrite(memory_of(task), bytes, size, (off_t)address) == (ssize_t)size;
	give_back_memory(task->space);
	return whole || transfer_by_words(task, address, NULL, bytes, size);
}

// NULL if it cannot be read, or writes are not held.
static struct held_page *hold_page(struct task *task, uint64_t address, size_t size)
{
	struct space *space = task->space;
	uint64_t start = address - address % HELD_PAGE_SIZE;
	if (!space->holds || size > HELD_PAGE_SIZE - (address - start))
		return NULL;
	struct held_page *page = address_map_get(&space->held_by_address, start);
	if (page)
		return page;
	page = NEW(struct held_page);
	page->start = start;
	if (!read_now(task, start, page->bytes, HELD_PAGE_SIZE)) {
		free(page);
		return NULL;
	}
	arrput(space->held, page);
	address_map_add(&space->held_by_address, start, page);
	return page;
}

static size_t rest_of_page(uint64_t address)
{
	return HELD_PAGE_SIZE - address % HELD_PAGE_SIZE;
}

bool task_read(struct task *task, uint64_t address, void *bytes, size_t size)
{
	size_t first = rest_of_page(address);
	if (task->space->holds && size > first)
		return task_read(task, address, bytes, first) &&
		       task_read(task, address + first, (uint8_t *)bytes + first, size - first);
	const struct held_page *page = hold_page(task, address, size);
	if (page)
		memcpy(bytes, page->bytes + address % HELD_PAGE_SIZE, size);
	return page || read_now(task, address, bytes, size);
}

// The first write to a page goes through at once, which shows whether it can be written.
bool task_write(struct task *task, uint64_t address, const void *bytes, size_t size)
{
	size_t first = rest_of_page(address), at = address % HELD_PAGE_SIZE;
	if (task->space->holds && size > first)
		return task_write(task, address, bytes, first) &&
		       task_write(task, address + first, (const uint8_t *)bytes + first, size - first);
	struct held_page *page = size ? hold_page(task, address, size) : NULL;
	if ((!page || !page->is_writable) && !write_now(task, address, bytes, size))
		return false;
	if (!page)
		return true;
	memcpy(page->bytes + at, bytes, size);
	if (page->is_writable) {
		page->changed_start = page->changed_end ? LESSER(page->changed_start, at) : at;
		page->changed_end = GREATER(page->changed_end, at + size);
	}
	return page->is_writable = true;
}

void task_hold_writes(struct task *task)
{
	task->space->holds++;
}

void task_flush_writes(struct task *task)
{
	struct space *space = task->space;
	for (ptrdiff_t i = 0; i < arrlen(space->held); i++) {
		struct held_page *page = space->held[i];
		if (page->changed_end)
			write_now(task, page->start + page->changed_start, page->bytes + page->changed_start,
				  page->changed_end - page->changed_start);
		page->changed_end = 0;
	}
}

void task_release_writes(struct task *task)
{
	struct space *space = task->space;
	if (--space->holds)
		return;
	task_flush_writes(task);
	for (ptrdiff_t i = 0; i < arrlen(space->held); i++)
		free(space->held[i]);
	arrfree(space->held);
	address_map_clear(&space->held_by_address);
}

static bool read_word(void *task, uint64_t address, uint64_t *out)
{
	return task_read(task, address, out, sizeof *out);
}

struct word_reader task_memory(struct task *task)
{
	return (struct word_reader){ read_word, task };
}

uint64_t task_random_bytes(struct task *task)
{
	SCOPED(free) char *path = task->space->random_bytes ? NULL : text_format("/proc/%d/auxv", task->tid);
	SCOPED(free) char *vector = NULL;
	size_t size = 0;
	if (path && failed(file_read(path, &vector, &size)))
		return 0;
	for (size_t i = 0; i < size / sizeof(Elf64_auxv_t); i++)
		if (((Elf64_auxv_t *)vector)[i].a_type == AT_RANDOM)
			task->space->random_bytes = ((Elf64_auxv_t *)vector)[i].a_un.a_val;
	return task->space->random_bytes;
}

// This call is refused for a process that has made itself undumpable, whose memory is open already.
bool task_read_as_program(struct task *task, uint64_t address, void *bytes, size_t size)
{
	ssize_t count = process_vm_readv(task->tid, &(struct iovec){ bytes, size }, 1,
					 &(struct iovec){ (void *)address, size }, 1, 0);
	return count >= 0 || errno == EFAULT ? count == (ssize_t)size : task_read(task, address, bytes, size);
}
