// Writes over the memory that it shares with perforate, or that perforate reads.
// Usage: scribbler PART SEED. Prints how often it found something to write over.
#include "fixture.h"

#include "arch/translate.h"
#include "patch/runtime/block.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

enum { ROUNDS = 40, CALLS = 50 };
static unsigned short seed[3];
static volatile long sink;
static volatile bool is_done;
static int scribbles;
static size_t shared_size;
static bool is_segment;
static struct runtime_block *block;

OPAQUE void leaf(void)
{
	sink++;
}

OPAQUE void hop(void)
{
	leaf();
}

static size_t below(size_t limit)
{
	return (size_t)nrand48(seed) % limit;
}

static uint64_t noise(void)
{
	return (uint64_t)jrand48(seed) << 32 ^ (uint64_t)jrand48(seed);
}

static void fill(void *start, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((volatile uint64_t *)start)[i] = noise();
}

// Small changes get past the checks that noise does not.
static void nudge(void *start, size_t size)
{
	for (int i = 0; size >= sizeof(uint32_t) && i < 8; i++) {
		size_t at = below(size / sizeof(uint32_t)) * sizeof(uint32_t);
		volatile uint32_t *word = (uint32_t *)((char *)start + at);
		*word = below(2) ? (uint32_t)below(8) : *word ^ 1U << below(32);
	}
}

// The first segment of the runtime's memory, or a thread's block and its trace. The code that --count shares is not
// writable, and the numbers of calls are in a smaller mapping.
static void *find_shared(void)
{
	char line[256], *end;
	void *found = NULL;
	FILE *maps = fopen("/proc/self/maps", "r");
	while (!found && fgets(line, sizeof line, maps)) {
		uint64_t start = strtoull(line, &end, 16);
		shared_size = strtoull(end + 1, NULL, 16) - start;
		if (strstr(line, "rw-s") && strstr(line, "SYSV") && shared_size >= 1 << 20)
			found = (void *)start;
	}
	fclose(maps);
	is_segment = found && ((struct segment_header *)found)->size == shared_size;
	for (uint64_t at = (uint64_t)found; is_segment && !block; at += BLOCK_ALIGNMENT)
		block = ((struct runtime_block *)at)->frame.self == at ? (struct runtime_block *)at : NULL;
	return found;
}

// Numbers, and the lists that only perforate follows. A pointer that is a little off could lead the thread anywhere.
static void nudge_sums(struct account_thread *account)
{
	for (size_t i = 0; i < account->sums_count; i++) {
		if (account->sums[i] && below(2))
			nudge(account->sums[i], offsetof(struct region_sums, innermost));
		if (account->sums[i] && !below(16))
			nudge(&account->sums[i]->next, sizeof(void *));
	}
	nudge(account->cached_buckets, FIRST_CACHED_BUCKETS * sizeof(uint64_t));
}

static void scribble_on_segment(const char *part, struct segment_header *segment)
{
	struct account_thread *account = &block->account;
	if (!strcmp(part, "all"))
		fill(segment, shared_size);
	else if (!strcmp(part, "zeroes"))
		memset(segment, 0, shared_size);
	else if (!strcmp(part, "records"))
		fill(account->first_sums, offsetof(struct region_sums, innermost));
	else if (!strcmp(part, "nudge"))
		nudge_sums(account);
	else if (!strcmp(part, "next"))
		account->first_sums->next = account->first_sums;
	else if (!strcmp(part, "tables"))
		fill(account->cached_buckets, FIRST_CACHED_BUCKETS * sizeof(uint64_t));
	else if (!strcmp(part, "frames"))
		fill(account->own->top, offsetof(struct activation, starts));
}

// The thread is writing to one of two buffers, and perforate may be reading the other.
static void scribble_on_trace(const char *part, struct thread_block *own)
{
	enum { BLOCK_SIZE = 128 << 10, RECENT = 256 };
	char *buffer = (char *)own + BLOCK_SIZE;
	if (own->limit > (uint64_t)buffer + (shared_size - BLOCK_SIZE) / 2)
		buffer += (shared_size - BLOCK_SIZE) / 2;
	if (!strcmp(part, "all"))
		fill(own, shared_size);
	else if (!strcmp(part, "records"))
		fill(buffer, RECENT);
	else if (!strcmp(part, "zeroes"))
		memset(buffer, 0, RECENT);
	else if (!strcmp(part, "nudge"))
		nudge(buffer, 64 * RECENT);
}

static void scribble(const char *part, void *shared)
{
	if (is_segment && (!scribbles || !strcmp(part, "nudge")))
		scribble_on_segment(part, shared);
	else if (shared && !is_segment)
		scribble_on_trace(part, shared);
	scribbles += shared != NULL;
}

// While perforate reads.
static void *race(void *shared)
{
	while (!is_done)
		scribble("nudge", shared);
	return NULL;
}

// Tells the debugger's hook of made-up changes, and then makes a real one.
static void scribble_on_loader(void)
{
	struct r_debug *record = dlsym(RTLD_DEFAULT, "_r_debug"), kept = *record;
	fill(record, sizeof *record);
	record->r_state = below(4);
	((void (*)(void))kept.r_brk)();
	*record = kept;
	dlclose(dlopen("libm.so.6", RTLD_NOW));
	scribbles++;
}

OPAQUE void rounds(const char *part)
{
	void *shared = NULL;
	pthread_t racer = 0;
	for (int round = 0; round < ROUNDS; round++) {
		shared = shared ? shared : find_shared();
		for (int i = 0; i < CALLS; i++)
			hop();
		if (!strcmp(part, "loader"))
			scribble_on_loader();
		else if (strcmp(part, "race") != 0)
			scribble(part, shared);
		else if (shared && !racer)
			CHECK(pthread_create(&racer, NULL, race, shared) == 0);
		while (racer && !__atomic_load_n(&scribbles, __ATOMIC_RELAXED))
			sched_yield();
	}
	is_done = true;
	if (racer)
		pthread_join(racer, NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	seed[1] = (unsigned short)strtoul(argv[2], NULL, 10);
	rounds(argv[1]);
	printf("%d\n", scribbles);
	return 0;
}
