// A small JIT compiler, which names its code in a perf map. It prints its pid, and then the instructions of each step.
// Its argument says how the map is written; $MILLISECONDS is each function's time on a CPU, or else it runs once.
#include "fixture.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

// Both keep a frame pointer. The first loops, in 2 instructions a turn and 4 more; the second calls, in 5.
#ifdef __aarch64__
static const uint32_t spin[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400, 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 },
		      call[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
#else
static const uint8_t spin[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 },
		     call[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#endif

enum { TURNS = 200000, SLOT = 64, CALLER = 0, FIRST = 1, SECOND = 2 };

static char *code, path[64];
static FILE *map;

static double milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void compile(void)
{
	code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(code != MAP_FAILED);
	memcpy(code + CALLER * SLOT, call, sizeof call);
	memcpy(code + FIRST * SLOT, spin, sizeof spin);
	memcpy(code + SECOND * SLOT, spin, sizeof spin);
	__builtin___clear_cache(code, code + PAGE);
}

static OPAQUE void run(int slot, long turns)
{
	const char *budget = getenv("MILLISECONDS");
	double end = milliseconds() + (budget ? strtod(budget, NULL) : 0);
	long instructions = 0;
	do {
		((void (*)(long, void *))code)(turns, code + slot * SLOT);
		instructions += 2 * turns + 4;
	} while (budget && milliseconds() < end);
	printf("%ld\n", instructions);
}

static void run_both(void)
{
	run(FIRST, TURNS);
	run(SECOND, TURNS / 2);
}

static void name(int slot, const char *text)
{
	fprintf(map, "%lx %x %s", (unsigned long)(code + slot * SLOT), SLOT, text);
	fflush(map);
}

static void name_all(const char *file)
{
	CHECK((map = fopen(file, "w")));
	name(CALLER, "JS:*outer a.js:1\n");
	name(FIRST, "first\n");
	name(SECOND, "second\n");
}

__attribute__((constructor)) static void begin(void)
{
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	unlink(path);
	printf("%d\n", getpid());
	fflush(stdout);
	compile();
}

static void at_once(void)
{
	name_all(path);
	run_both();
}

static void at_exit(void)
{
	run_both();
	name_all(path);
}

static void reused(void)
{
	name_all(path);
	run(FIRST, TURNS);
	name(FIRST, "successor\n");
	run(FIRST, TURNS);
}

// The new file is longer than the old, so that it might pass for the same.
static void rewritten(void)
{
	name_all(path);
	run(FIRST, TURNS);
	CHECK(freopen(path, "w", map));
	name(SECOND, "moved\n");
	fprintf(map, "1 1 %0200d\n", 0);
	fflush(map);
	run(SECOND, TURNS);
}

static void damaged(void)
{
	CHECK((map = fopen(path, "w")));
	fprintf(map, "no line\n\n-1 -1 x\nffffffffffffff00 1000 wraps\n%0100000d\n", 7);
	name(CALLER, "0x1\n");
	name(FIRST, "\033[2J</script>;\"\xff%s\n");
	name(SECOND, "half writ");
	run_both();
}

static void huge(void)
{
	CHECK((map = fopen(path, "w")) && fseeko(map, (off_t)1 << 36, SEEK_SET) == 0);
	fputc('\n', map);
	name(FIRST, "first\n");
	run_both();
}

static void fifo(void)
{
	CHECK(mkfifo(path, 0600) == 0);
	run_both();
}

static void linked(void)
{
	name_all("elsewhere.map");
	CHECK(symlink(realpath("elsewhere.map", NULL), path) == 0);
	run_both();
}

static void stale(void)
{
	struct timespec then[2] = { { time(NULL) - 3600, 0 }, { time(NULL) - 3600, 0 } };
	name_all(path);
	CHECK(futimens(fileno(map), then) == 0);
	run_both();
}

static void foreign(void)
{
	name_all(path);
	CHECK(fchown(fileno(map), 65534, 65534) == 0);
	run_both();
}

MODES({ "no-map", run_both }, { "at-once", at_once }, { "at-exit", at_exit }, { "reused", reused },
      { "rewritten", rewritten }, { "damaged", damaged }, { "huge", huge }, { "fifo", fifo }, { "linked", linked },
      { "stale", stale }, { "foreign", foreign })
