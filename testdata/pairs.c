// Pairs of kernels, of which fast_NAME takes less time on a real CPU than slow_NAME. For judging sim-cycles.
// Usage: pairs ROUNDS. Prints each name, and the least nanoseconds that its fast and its slow kernel took.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KERNEL(name) static __attribute__((noinline, aligned(64))) uint64_t name(void)
// Keeps the compiler from knowing a value, from vectorising a loop, and from removing a branch.
#define HIDE(value) __asm__ volatile("" : "+r"(value))

enum { SIDE = 2048, CELLS = SIDE * SIDE, TILE = 16, NODES = 1 << 18, ITEMS = 1 << 16, ORDER = 128, LINE_WORDS = 16 };

struct node {
	struct node *next;
	uint32_t value, padding[13];
};

static uint32_t matrix[SIDE][SIDE], turned[SIDE / 2][SIDE / 2], values[NODES];
static struct node nodes[NODES];
static uint32_t shuffled[ITEMS], sorted[ITEMS], work[ITEMS], spare[ITEMS], table[4 * ITEMS];
static float left[ORDER][ORDER], right[ORDER][ORDER], product[ORDER][ORDER];
static double reals[ITEMS / 32];
static char text[ITEMS], copy[ITEMS];
static uint64_t counter;

static uint32_t next_random(void)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(state >> 33);
}

static int compare(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static uint64_t sum_cells(size_t outer_step, size_t inner_step)
{
	const uint32_t *cells = (const uint32_t *)matrix;
	uint64_t sum = 0;
	for (size_t i = 0; i < SIDE / 2; i++)
		for (size_t j = 0; j < SIDE / 2; j++) {
			sum += cells[i * outer_step + j * inner_step];
			HIDE(sum);
		}
	return sum;
}

KERNEL(fast_rows_or_columns)
{
	return sum_cells(SIDE, 1);
}

KERNEL(slow_rows_or_columns)
{
	return sum_cells(1, SIDE);
}

KERNEL(fast_array_or_list)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < NODES / 4; i++)
		sum += nodes[i].value;
	return sum;
}

static uint64_t walk_list(size_t count)
{
	static const struct node *node = nodes;
	uint64_t sum = 0;
	for (size_t i = 0; i < count; i++, node = node->next)
		sum += node->value;
	return sum;
}

KERNEL(slow_array_or_list)
{
	return walk_list(NODES / 4);
}

KERNEL(fast_fields_or_records)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < NODES; i++) {
		sum += values[i];
		HIDE(sum);
	}
	return sum;
}

KERNEL(slow_fields_or_records)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < NODES; i++) {
		sum += nodes[i].value;
		HIDE(sum);
	}
	return sum;
}

// The scan has four times the instructions and the misses.
KERNEL(fast_long_scan_or_short_chase)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < CELLS; i += LINE_WORDS)
		sum += ((const uint32_t *)matrix)[i];
	return sum;
}

KERNEL(slow_long_scan_or_short_chase)
{
	return walk_list(NODES / 4);
}

static void transpose(size_t tile)
{
	for (size_t top = 0; top < SIDE / 2; top += tile)
		for (size_t start = 0; start < SIDE / 2; start += tile)
			for (size_t i = top; i < top + tile; i++)
				for (size_t j = start; j < start + tile; j++) {
					turned[i][j] = matrix[j][i];
					HIDE(j);
				}
}

KERNEL(fast_tiled_or_plain_transpose)
{
	transpose(TILE / 2);
	return turned[1][2];
}

KERNEL(slow_tiled_or_plain_transpose)
{
	transpose(SIDE / 2);
	return turned[1][2];
}

static uint64_t revisit_column(size_t row_words)
{
	uint64_t sum = 0;
	for (size_t round = 0; round < 1024; round++)
		for (size_t i = 0; i < 128; i++) {
			sum += ((const uint32_t *)matrix)[i * row_words];
			HIDE(sum);
		}
	return sum;
}

KERNEL(fast_padded_or_conflicting_rows)
{
	return revisit_column(SIDE + LINE_WORDS);
}

KERNEL(slow_padded_or_conflicting_rows)
{
	return revisit_column(SIDE);
}

KERNEL(fast_ikj_or_ijk_product)
{
	for (size_t i = 0; i < ORDER / 4; i++)
		for (size_t k = 0; k < ORDER; k++)
			for (size_t j = 0; j < ORDER; j++)
				product[i][j] += left[i][k] * right[k][j];
	return (uint64_t)product[1][2];
}

KERNEL(slow_ikj_or_ijk_product)
{
	for (size_t i = 0; i < ORDER / 4; i++)
		for (size_t j = 0; j < ORDER; j++)
			for (size_t k = 0; k < ORDER; k++) {
				product[i][j] += left[i][k] * right[k][j];
				HIDE(j);
			}
	return (uint64_t)product[1][2];
}

static uint64_t sum_large(const uint32_t *items)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < ITEMS; i++)
		if (items[i] >> 30) {
			sum += items[i];
			HIDE(sum);
		}
	return sum;
}

KERNEL(fast_sorted_or_shuffled_branches)
{
	return sum_large(sorted);
}

KERNEL(slow_sorted_or_shuffled_branches)
{
	return sum_large(shuffled);
}

KERNEL(fast_masks_or_branches)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < ITEMS; i++) {
		sum += shuffled[i] & -(shuffled[i] >> 30);
		HIDE(sum);
	}
	return sum;
}

KERNEL(slow_masks_or_branches)
{
	return sum_large(shuffled);
}

static uint64_t add_one(uint64_t value)
{
	return value + 1;
}

static uint64_t triple(uint64_t value)
{
	return value * 3;
}

static uint64_t dispatch(const uint32_t *items)
{
	static uint64_t (*const volatile methods[])(uint64_t) = { add_one, triple };
	uint64_t value = 0;
	for (size_t i = 0; i < ITEMS; i++)
		value = methods[items[i] >> 30](value);
	return value;
}

KERNEL(fast_grouped_or_mixed_calls)
{
	return dispatch(sorted);
}

KERNEL(slow_grouped_or_mixed_calls)
{
	return dispatch(shuffled);
}

static inline __attribute__((always_inline)) uint64_t sum_remainders(uint64_t divisor)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < ITEMS; i++)
		sum += (sorted[i] * UINT64_C(0x100000001)) % divisor;
	return sum;
}

// The compiler multiplies by the reciprocal of a constant, in more instructions.
KERNEL(fast_multiply_or_divide)
{
	return sum_remainders(1000003);
}

KERNEL(slow_multiply_or_divide)
{
	uint64_t divisor = 1000003;
	HIDE(divisor);
	return sum_remainders(divisor);
}

KERNEL(fast_scale_or_divide_reals)
{
	for (size_t i = 0; i < ITEMS; i++)
		reals[i % (ITEMS / 32)] *= 1 / 1.0001;
	return (uint64_t)reals[1];
}

KERNEL(slow_scale_or_divide_reals)
{
	for (size_t i = 0; i < ITEMS; i++)
		reals[i % (ITEMS / 32)] /= 1.0001;
	return (uint64_t)reals[1];
}

KERNEL(fast_plain_or_atomic_counts)
{
	for (size_t i = 0; i < ITEMS; i++)
		((volatile uint32_t *)work)[i % 64] += 1;
	return work[0];
}

KERNEL(slow_plain_or_atomic_counts)
{
	for (size_t i = 0; i < ITEMS; i++)
		__atomic_fetch_add(&work[i % 64], 1, __ATOMIC_SEQ_CST);
	return work[0];
}

KERNEL(fast_rep_or_byte_copy)
{
	char *to = copy;
	const char *from = text;
	size_t count = sizeof text;
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
	return (uint64_t)copy[1];
}

KERNEL(slow_rep_or_byte_copy)
{
	for (size_t i = 0; i < sizeof text; i++) {
		copy[i] = text[i];
		HIDE(i);
	}
	return (uint64_t)copy[1];
}

KERNEL(fast_strlen_or_rep_scan)
{
	const char *start = text;
	HIDE(start);
	return strlen(start);
}

// One instruction does it all.
KERNEL(slow_strlen_or_rep_scan)
{
	const char *at = text;
	size_t count = SIZE_MAX;
	__asm__ volatile("repne scasb" : "+D"(at), "+c"(count) : "a"(0) : "memory", "cc");
	return ~count - 1;
}

KERNEL(fast_cached_or_repeated_syscall)
{
	uint64_t sum = 0, parent = (uint64_t)getppid();
	for (size_t i = 0; i < 20000; i++) {
		sum += parent;
		HIDE(sum);
	}
	return sum;
}

KERNEL(slow_cached_or_repeated_syscall)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < 1000; i++)
		sum += (uint64_t)getppid();
	return sum;
}

static uint32_t *slot_of(uint32_t key)
{
	size_t at = key % (4 * ITEMS);
	while (table[at] && table[at] != key)
		at = (at + 1) % (4 * ITEMS);
	return &table[at];
}

KERNEL(fast_hash_or_binary_search)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < ITEMS / 8; i++)
		sum += *slot_of(shuffled[i]);
	return sum;
}

KERNEL(slow_hash_or_binary_search)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < ITEMS / 8; i++)
		sum += *(const uint32_t *)bsearch(&shuffled[i], sorted, ITEMS, sizeof *sorted, compare);
	return sum;
}

static void radix_sort(uint32_t *items, size_t count)
{
	for (unsigned shift = 0; shift < 32; shift += 8) {
		size_t starts[257] = { 0 };
		for (size_t i = 0; i < count; i++)
			starts[(items[i] >> shift & 255) + 1]++;
		for (size_t i = 0; i < 256; i++)
			starts[i + 1] += starts[i];
		for (size_t i = 0; i < count; i++)
			spare[starts[items[i] >> shift & 255]++] = items[i];
		memcpy(items, spare, count * sizeof *items);
	}
}

KERNEL(fast_radix_sort_or_qsort)
{
	radix_sort(memcpy(work, shuffled, sizeof work / 8), ITEMS / 8);
	return work[1];
}

KERNEL(slow_radix_sort_or_qsort)
{
	qsort(memcpy(work, shuffled, sizeof work / 8), ITEMS / 8, sizeof *work, compare);
	return work[1];
}

static void prepare(void)
{
	memset(matrix, 1, sizeof matrix);
	memset(values, 1, sizeof values);
	memset(text, 'x', sizeof text - 1);
	for (size_t i = 0; i < NODES; i++)
		nodes[i].next = &nodes[i];
	for (size_t i = NODES - 1; i > 0; i--) { // Sattolo's shuffle leaves one cycle.
		struct node *other = &nodes[next_random() % i], *next = other->next;
		other->next = nodes[i].next;
		nodes[i].next = next;
	}
	for (size_t i = 0; i < ITEMS; i++) {
		sorted[i] = shuffled[i] = next_random();
		*slot_of(shuffled[i]) = shuffled[i];
		reals[i / 32] = 1e100;
		left[i / ORDER % ORDER][i % ORDER] = right[i / ORDER % ORDER][i % ORDER] = 1;
	}
	radix_sort(sorted, ITEMS);
}

static long least_time(uint64_t (*kernel)(void), long rounds)
{
	long least = 0;
	for (long round = 0; round < rounds; round++) {
		struct timespec start, end;
		clock_gettime(CLOCK_MONOTONIC, &start);
		counter += kernel();
		clock_gettime(CLOCK_MONOTONIC, &end);
		long time = (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
		least = round && least < time ? least : time;
	}
	return least;
}

#define RUN(name)                                                                                                      \
	(fast = least_time(fast_##name, rounds), printf(#name " %ld %ld\n", fast, least_time(slow_##name, rounds)))

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1, fast;
	prepare();
	RUN(rows_or_columns);
	RUN(array_or_list);
	RUN(fields_or_records);
	RUN(long_scan_or_short_chase);
	RUN(tiled_or_plain_transpose);
	RUN(padded_or_conflicting_rows);
	RUN(ikj_or_ijk_product);
	RUN(sorted_or_shuffled_branches);
	RUN(masks_or_branches);
	RUN(grouped_or_mixed_calls);
	RUN(multiply_or_divide);
	RUN(scale_or_divide_reals);
	RUN(plain_or_atomic_counts);
	RUN(rep_or_byte_copy);
	RUN(strlen_or_rep_scan);
	RUN(cached_or_repeated_syscall);
	RUN(hash_or_binary_search);
	RUN(radix_sort_or_qsort);
	return !counter;
}
