// Parameters of every kind that C has. See values.h.
#include "values.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum kind { KIND_READ, KIND_WRITE, KIND_BROKEN = -2 };
typedef const struct request *request_ref;

struct request {
	enum kind kind;
	unsigned low : 3;
	int wide : 13;
	bool flag : 1;
	union {
		short code;
		struct {
			char first, second;
		};
	};
	char tag[4];
	int grid[2][3];
	double ratio;
	const char *name;
	struct request *next;
};
struct pair {
	int x, y;
	long z;
};
struct mixed {
	double weight;
	long count;
};
struct large {
	long items[4];
};
struct opaque;
struct opaque *make_opaque(const char *name);

static long round_number;

CALLED int scalars(signed char tiny, unsigned short small, int medium, uint64_t big, bool yes, enum kind kind)
{
	USE(tiny), USE(small), USE(big), USE(yes), USE(kind);
	return medium + 1;
}

CALLED void members(request_ref req, char **argv, const int *p, struct opaque *hidden)
{
	USE(req), USE(argv), USE(p), USE(hidden);
}

CALLED long spilled(long a, double skipped, long b, long c, long d, long e, long f, long g, long h, short i, long j)
{
	return a + (long)skipped + b + c + d + e + f + g + h + i + j;
}

CALLED struct pair by_value(struct pair pair, struct mixed mixed, struct large large, int last)
{
	USE(mixed.count), USE(large.items[2]), USE(mixed.weight > 0);
	return (struct pair){ pair.y, last, pair.x + pair.z };
}

CALLED struct large hidden_result(long seed)
{
	return (struct large){ { 0, seed, 0, 0 } };
}

// Each changes a parameter before its first instruction, if it can.
CALLED long changed(long n, long m, int taken)
{
	n += 5;
	USE(&taken), USE(m);
	m = n;
	return m * 3;
}

CALLED void strings(const char *text, unsigned long size)
{
	USE(text), USE(size);
}

// An optimiser drops the first parameter, and knows the second.
static __attribute__((noinline)) long cloned(long unused, long fixed, const struct pair *pair, long varied)
{
	(void)unused;
	USE(varied);
	return fixed * varied + pair->z;
}

static inline __attribute__((always_inline)) long copied(long n, int step)
{
	n += step;
	USE(n);
	return n;
}

CALLED long host(long base)
{
	long sum = copied(base * 4 + 1, 2);
	long doubled = HIDDEN(base * 2);
	USE(sum);     // range
	USE(doubled); // end
	return copied(sum, 7);
}

static void call_scalars(int i)
{
	static const char *const kinds[] = { "KIND_BROKEN", "-1", "KIND_READ" };
	NUMBER("scalars tiny", -i), NUMBER("scalars small", 65535 - i), NUMBER("scalars medium", i - 2);
	printf("scalars big %ju\n", (uintmax_t)(UINT64_MAX - i));
	TEXT("scalars yes", i % 2 ? "true" : "false"), TEXT("scalars kind", kinds[i]);
	NUMBER("scalars arg2", i - 2), NUMBER("scalars log2(medium)", 0), NUMBER("scalars round_number", round_number);
	NUMBER("scalars far_counter", 77), TEXT("scalars caller", "call_scalars");
	NUMBER("scalars retval", scalars((signed char)-i, 65535 - i, i - 2, UINT64_MAX - i, i % 2, (enum kind)(i - 2)));
}

static void call_members(int i)
{
	struct request next = { .kind = KIND_WRITE, .name = "second" };
	struct request req = {
		KIND_READ, 5 + i,   -100 - i,	     i % 2, { .code = 0x0201 }, "abcd", { { 0 }, { 7, 8, i } },
		0.25 + i,  "first", i ? &next : NULL
	};
	char *argv[] = { "zero", i ? "one" : "" };
	NUMBER("members req->low", req.low), NUMBER("members req->wide", req.wide);
	TEXT("members req->flag", req.flag ? "true" : "false"), NUMBER("members req->second", req.second);
	TEXT("members str(req->tag)", "abcd"), NUMBER("members arg0->grid[1][2]", i);
	printf("members (*req).ratio %g\n", req.ratio);
	TEXT("members req->next->kind", i ? "KIND_WRITE" : "(unreadable)");
	TEXT("members str(argv[1])", argv[1]), NUMBER("members *p", i), POINTER("members p", &i);
	TEXT("members str(hidden->name)", "opaque");
	members(&req, argv, &i, make_opaque("opaque"));
}

static void call_by_convention(int i)
{
	NUMBER("spilled b", 2 + i), NUMBER("spilled arg1", 2 + i), NUMBER("spilled g", 7 + i);
	NUMBER("spilled i", -9 - i), NUMBER("spilled j", 10 + i);
	USE(spilled(1, 0.5, 2 + i, 3, 4, 5, 6, 7 + i, 8, (short)(-9 - i), 10 + i));
	NUMBER("by_value pair.y", -i), NUMBER("by_value pair.z", 30), NUMBER("by_value mixed.count", 40 + i);
	NUMBER("by_value large.items[2]", 50 + i), NUMBER("by_value last", 60 + i), NUMBER("by_value arg1", 30);
	struct pair pair = by_value((struct pair){ 10, -i, 30 }, (struct mixed){ 1, 40 + i },
				    (struct large){ { 0, 0, 50 + i, 0 } }, 60 + i);
	NUMBER("by_value retval.y", pair.y), NUMBER("by_value retval.z", pair.z);
	NUMBER("hidden_result seed", 70 + i);
	NUMBER("hidden_result retval.items[1]", 70 + i);
	USE(hidden_result(70 + i).items[1]);
	NUMBER("changed n", i), NUMBER("changed m", 80 + i), NUMBER("changed taken", 90 + i);
	USE(changed(i, 80 + i, 90 + i));
}

static void call_string(const char *text, const char *expected, unsigned long size, unsigned long power)
{
	TEXT("strings str(text)", expected), TEXT("strings str(arg0)", expected), NUMBER("strings log2(size)", power);
	strings(text, size);
}

static void call_strings(void)
{
	size_t page = (size_t)getpagesize();
	char *edge = (char *)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
	mprotect(edge, page, PROT_NONE);
	memset(edge - 100, 'x', 100);
	call_string(edge - 100, "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx", 0, 0);
	call_string(edge - 3, "xxx", 1, 1);
	edge[-1] = 0;
	call_string(edge - 3, "xx", 4095, 2048);
	call_string(edge, "(unreadable)", 4096, 4096);
	call_string(NULL, "(unreadable)", 3, 2);
	call_string((const char *)0xdead00000000beef, "(unreadable)", 1UL << 40 | 1, 1UL << 40);
}

static void call_optimised(int i)
{
	struct pair pair = { .z = HIDDEN(i) };
	NUMBER("?cloned unused", 100 + i), NUMBER("?cloned arg0", 100 + i), NUMBER("?cloned fixed", 9);
	NUMBER("?cloned pair->z", i), NUMBER("cloned varied", 200 + i), NUMBER("cloned arg3", 200 + i);
	USE(cloned(HIDDEN(100 + i), 9, &pair, HIDDEN(200 + i)));
	NUMBER("?copied n", i * 4 + 1), NUMBER("copied step", 2), NUMBER("copied arg1", 2);
	NUMBER("?copied n", i * 4 + 3), NUMBER("copied step", 7), NUMBER("copied arg1", 7);
	TEXT("copied caller", "host"), TEXT("copied caller", "host");
	UNREADABLE("copied retval"), UNREADABLE("copied retval");
	USE(host(i));
}

int main(void)
{
	for (int i = 0; i < HIDDEN(3); i++) {
		round_number = HIDDEN(1000 + i);
		call_scalars(i);
		call_members(i);
		call_by_convention(i);
		call_optimised(i);
	}
	call_strings();
	return 0;
}
