// Writes over the memory that it shares with perforate, or that perforate reads.
// Usage: scribbler PART SEED. Prints how often it found something to write over.
#include "fixture.h"

#include "arch/translate.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

enum { ROUNDS = 40, CALLS = 50 };
static unsigned short seed[3];
static volatile long sink;
static volatile bool is_done;
static int scribbles;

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
static void nudge(void *start, size_t size, bool in_ring)
{
	for (int i = 0; size >= sizeof(uint32_t) && i < 8; i++) {
		size_t at = below(size / sizeof(uint32_t)) * sizeof(uint32_t);
		volatile uint32_t *word = (uint32_t *)((char *)start + at);
		// A return address that is only a little off would get a trap in the middle of an instruction.
		if (in_ring && at % ring_record_size(0, 0) == offsetof(struct ring_record, return_address))
			continue;
		*word = below(2) ? (uint32_t)below(8) : *word ^ 1U << below(32);
	}
}

// A ring, or the start of a log and its banks. The code that --count shares is not writable.
static void *find_shared(void)
{
	char line[256];
	void *found = NULL;
	FILE *maps = fopen("/proc/self/maps", "r");
	while (!found && fgets(line, sizeof line, maps))
		if (strstr(line, "rw-s") && strstr(line, "SYSV"))
			found = (void *)strtoull(line, NULL, 16);
	fclose(maps);
	return found;
}

static void scribble_on_ring(const char *part, struct ring_header *ring)
{
	uint64_t first = (uint64_t)(ring + 1);
	size_t filled = ring->next - first < RING_SIZE - sizeof *ring ? ring->next - first : 0;
	if (!strcmp(part, "all"))
		fill(ring, RING_SIZE);
	else if (!strcmp(part, "records"))
		fill(ring + 1, filled);
	else if (!strcmp(part, "zeroes"))
		memset(ring + 1, 0, filled);
	else if (!strcmp(part, "nudge"))
		nudge(ring + 1, filled, true);
	else if (!strcmp(part, "next"))
		ring->next = first + below(RING_SIZE / 2);
	else if (!strcmp(part, "tables"))
		fill(&ring->limit, sizeof *ring - offsetof(struct ring_header, limit));
	for (size_t at = 0; !strcmp(part, "frames") && at < filled; at += ring_record_size(0, 0))
		((struct ring_record *)(first + at))->sp = UINT32_MAX - (uint32_t)at;
}

static void scribble_on_log(const char *part, struct crossing_log *log)
{
	enum { LOG_SIZE = 512 << 10 };
	struct bank *bank = (struct bank *)((char *)log + LOG_SIZE);
	size_t filled = log->next - (uint64_t)log->records;
	filled = filled < LOG_SIZE - sizeof *log ? filled : 0;
	if (!strcmp(part, "all"))
		fill(log, LOG_SIZE + PAGE);
	else if (!strcmp(part, "records"))
		fill(log->records, filled);
	else if (!strcmp(part, "zeroes"))
		memset(log->records, 0, filled);
	else if (!strcmp(part, "nudge"))
		nudge(log->records, filled, false);
	else if (!strcmp(part, "next"))
		log->next = (uint64_t)log->records + below(LOG_SIZE / 2);
	else if (!strcmp(part, "tables"))
		fill(bank->counters, PAGE);
	else if (!strcmp(part, "totals"))
		fill(bank->totals, sizeof bank->totals);
	for (size_t i = 0; !strcmp(part, "frames") && i < filled / sizeof *log->records; i++)
		log->records[i].sp = UINT32_MAX - 64 * i;
}

static void scribble(const char *part, void *shared)
{
	if ((uint64_t)shared - RING_ZONE < UINT32_MAX)
		scribble_on_ring(part, shared);
	else if (shared)
		scribble_on_log(part, shared);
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
