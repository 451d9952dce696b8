#include "patch/runtime/memory.h"

#include "account/host.h"

#include <string.h>

enum { CHUNK_SIZE = 8 << 10, SMALLEST_PAGE = 4 << 10, ALIGNMENT = 16 };

// The compiler calls these to copy and to clear structures.
void *memcpy(void *restrict to, const void *restrict from, size_t size) // NOLINT(readability-inconsistent-*)
{
	for (size_t i = 0; i < size; i++)
		((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
	return to;
}

void *memset(void *to, int byte, size_t size) // NOLINT(readability-inconsistent-*)
{
	for (size_t i = 0; i < size; i++)
		((volatile uint8_t *)to)[i] = (uint8_t)byte;
	return to;
}

void ask_perforate(struct runtime_block *block, enum runtime_request request, uint64_t first, uint64_t second)
{
	block->request = request;
	block->arguments[0] = first;
	block->arguments[1] = second;
	arch_request();
	block->account.has_worked = true;
}

// Its pages are touched now, while their faults are not counted.
static uint8_t *take_memory(struct runtime_block *block, size_t size)
{
	size = (size + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
	for (;; ask_perforate(block, REQUEST_MEMORY, size, 0)) {
		struct segment_header *segment = __atomic_load_n(&block->space->segment, __ATOMIC_ACQUIRE);
		uint64_t start = __atomic_fetch_add(&segment->used, size, __ATOMIC_RELAXED);
		if (start + size > segment->size)
			continue;
		volatile uint8_t *memory = (uint8_t *)segment + start;
		for (size_t at = 0; at < size; at += SMALLEST_PAGE)
			memory[at] = 0;
		memory[size - 1] = 0;
		return (uint8_t *)memory;
	}
}

void *host_allocate(struct account_thread *thread, size_t size)
{
	struct runtime_block *block = thread->host;
	thread->has_worked = true;
	size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (size > CHUNK_SIZE / 4)
		return take_memory(block, size);
	if (size > block->free_size) {
		block->free = take_memory(block, CHUNK_SIZE);
		block->free_size = CHUNK_SIZE;
	}
	block->free_size -= size;
	block->free += size;
	return block->free - size;
}

struct call_record *host_begin_record(struct account_thread *thread)
{
	struct runtime_block *block = thread->host;
	if (block->calls_made - __atomic_load_n(&block->calls_taken, __ATOMIC_ACQUIRE) >= block->call_room)
		ask_perforate(block, REQUEST_DRAIN, 0, 0);
	return (struct call_record *)(block->calls + (block->calls_made & (block->call_room - 1)) *
							     call_record_size(&thread->family->settings));
}

void host_end_record(struct account_thread *thread)
{
	struct runtime_block *block = thread->host;
	__atomic_store_n(&block->calls_made, block->calls_made + 1, __ATOMIC_RELEASE);
}
