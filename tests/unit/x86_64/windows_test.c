// Plans of windows, checked against objdump over whole libraries, and installed in this process and run.
#include "../unit.h"
#include "arch/stub.h"
#include "binary/sections.h"
#include "binary/symbols.h"
#include "region/code_map.h"
#include "region/window_cache.h"

#include <dlfcn.h>
#include <link.h>
#include <regex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Each takes a number and returns one. No padding lies between them, and a fence keeps the others out of reach.
#define FUNCTION(name, code)                                                                                           \
	".type " #name ",@function\n" #name ": .cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ",.-" #name "\n"
#define FENCE ".fill 100,2,0x0b0f\n"
// clang-format off
__asm__(".pushsection .text\n" FENCE
	FUNCTION(loop_then_return, "xor %eax,%eax; test %edi,%edi; jle 2f; xor %edx,%edx; mov $3,%ecx;"
		 "1: add %rcx,%rax; inc %edx; cmp %edx,%edi; jne 1b; 2: ret") FENCE
	FUNCTION(loop_at_entry, "xor %eax,%eax; 1: add %rdi,%rax; dec %edi; jns 1b; add $1000,%rax; ret") FENCE
	FUNCTION(shared_return, "mov $1,%eax; cmp $1,%edi; je 1f; mov $2,%eax; cmp $2,%edi; {disp32} je 1f; jmp 2f;"
		 "1: ret; 2: mov $7,%eax; jmp 1b") FENCE
	FUNCTION(call_pop_return, "push %rdx; .cfi_adjust_cfa_offset 8; add $1000,%rdi; xor $77,%rdi; call loop_at_entry;"
		 "pop %rdx; .cfi_adjust_cfa_offset -8; ret") FENCE
	FUNCTION(two_bytes, "xchg %eax,%edi; ret")
	FUNCTION(neighbour, "mov %rdi,%rax; add $1000,%rax; imul $77,%rax,%rax; ret") FENCE
	FUNCTION(tail_call, "mov %edi,%edi; lea neighbour(%rip),%rax; jmp *%rax") FENCE
	FUNCTION(false_alarm, "xor %eax,%eax; 1: add %edi,%eax; add $1000,%eax; ret") FENCE
	FUNCTION(looks_like_jump, ".byte 0x48,0xb8,0xe9; .long 1b-.-4; .byte 0,0,0; ret") FENCE
	FUNCTION(table_to_return, "and $1,%edi; lea 9f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; jmp *%rax;"
		 "1: mov $5,%edi; 2: ret; .pushsection .rodata; 9: .long 1b-9b, 2b-9b, 0x7fffffff; .popsection") FENCE
	FUNCTION(goto_to_return, "mov $3,%eax; test %edi,%edi; je 1f; and $1,%edi; lea 9f(%rip),%rdx; jmp *(%rdx,%rdi,8);"
		 "1: mov $5,%eax; 2: ret; .pushsection .data; 9: .quad 1b, 2b; .popsection") FENCE
	FUNCTION(short_jumper, "mov $9,%eax; jmp 1f")
	FUNCTION(short_jump_to_return, "mov $5,%eax; 1: ret") FENCE
	FUNCTION(long_jump_to_return, "mov $5,%eax; 1: ret") FENCE
	FUNCTION(long_jumper, "mov $9,%eax; jmp 1b") FENCE
	FUNCTION(skips_prefix, "mov $0,%eax; test %edi,%edi; je 1f; .byte 0x48; 1: sub $1,%eax; ret") FENCE
	".popsection");
// clang-format on

struct module {
	struct binary *bin;
	struct code_map_cache *maps;
	uintptr_t bias;
};

static struct module open_module(const char *name)
{
	struct link_map *loaded;
	struct module module = { 0 };
	void *handle = dlopen(name, RTLD_NOW);
	assert_non_null(handle);
	assert_int_equal(dlinfo(handle, RTLD_DI_LINKMAP, &loaded), 0);
	const char *path = name ? loaded->l_name : "/proc/self/exe";
	assert_ok(binary_open(path, path, "", &module.bin));
	module.maps = code_map_cache_create(module.bin);
	module.bias = loaded->l_addr;
	return module;
}

static void close_module(struct module module)
{
	code_map_cache_destroy(module.maps);
	binary_close(module.bin);
}

static struct window_plan plan_for(struct module module, const uint64_t *sites, enum window_shapes shapes)
{
	struct window_plan plan;
	window_plan_init(&plan, module.maps,
			 &(struct window_request){ .sites = sites, .site_count = arrlenu(sites), .shapes = shapes });
	return plan;
}

// Running.

// The copy of each instruction has a slot, which begins by counting a hit without touching the flags.
enum { SLOT_SIZE = 128, TRAP = 0xcc };

static uint8_t *map_near(struct module module, size_t size)
{
	enum { STEP = 1 << 20 };
	for (uintptr_t at = module.bias + module.bin->image.end;; at += STEP) {
		void *room = mmap((void *)(at - at % STEP + STEP), size, PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
		if (room != MAP_FAILED)
			return room;
		assert_true(at - module.bias < 1 << 30);
	}
}

static void write_slot(struct module module, const struct window_insn *moved, uint8_t *slot, uint8_t *group_slots,
		       uint64_t *counter)
{
	uint8_t count[] = {
		0x48, 0x8d, 0x64, 0x24, 0x80,		     // lea -128(%rsp),%rsp
		0x9c, 0x48, 0xff, 0x05, 0,    0,    0, 0,    // pushf; incq counter(%rip)
		0x9d, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0, // popf; lea 128(%rsp),%rsp
	};
	memcpy(count + 9, &(int32_t){ (int32_t)((uint8_t *)counter - (slot + 13)) }, sizeof(int32_t));
	memcpy(slot, count, sizeof count);
	struct insn insn;
	struct relocated relocated;
	assert_true(arch_decode(moved->insn.bytes, moved->insn.size, moved->insn.address + module.bias, &insn));
	if (moved->target_index != TARGET_IS_ORIGINAL)
		insn.target = (uintptr_t)(group_slots + (size_t)moved->target_index * SLOT_SIZE);
	uint8_t *code = slot + sizeof count;
	assert_ok(arch_relocate(&insn, (uintptr_t)code, &relocated));
	if (moved->falls_to_next)
		arch_drop_way_on(&relocated);
	memcpy(code, relocated.code, relocated.size);
	code += relocated.size;
	arch_write_jump((uintptr_t)code, (uintptr_t)(slot + SLOT_SIZE), JUMP_SIZE, code);
}

struct edit {
	volatile uint8_t *at;
	uint8_t byte;
};

static void add_jump(struct edit **edits, uintptr_t from, uintptr_t to, size_t size)
{
	uint8_t jump[JUMP_SIZE];
	assert_true(arch_write_jump(from, to, size, jump));
	for (size_t i = 0; i < size; i++)
		arrput(*edits, ((struct edit){ (uint8_t *)(from + i), jump[i] }));
}

// Fills what is left of the originals with traps, so that a way in which the plan has missed is fatal. Returns the
// hits of each of the plan's instructions.
static uint64_t *install(struct module module, const struct window_plan *plan)
{
	size_t count = arrlenu(plan->insns), code_size = (count * SLOT_SIZE / LARGEST_PAGE + 1) * LARGEST_PAGE;
	uint8_t *slots = map_near(module, code_size + count * sizeof(uint64_t));
	uint64_t *hits = (uint64_t *)(slots + code_size);
	SCOPED(array_free) struct edit *edits = NULL;
	FOR_EACH(moved, plan->insns)
		for (size_t i = 0; i < moved->insn.size; i++)
			arrput(edits, ((struct edit){ (uint8_t *)(moved->insn.address + module.bias + i), TRAP }));
	FOR_EACH(group, plan->groups) {
		size_t first = (size_t)(group->insns - plan->insns);
		uint8_t *own = slots + first * SLOT_SIZE;
		for (size_t i = 0; i < group->insn_count; i++)
			write_slot(module, &group->insns[i], own + i * SLOT_SIZE, own, &hits[first + i]);
		for (const struct window_jump *jump = group->jumps; jump < group->jumps + group->jump_count; jump++) {
			uintptr_t from = module.bias + (jump->trampoline ? jump->trampoline : jump->address);
			if (jump->trampoline)
				add_jump(&edits, module.bias + jump->address, from, SHORT_JUMP_SIZE);
			add_jump(&edits, from, (uintptr_t)(own + (size_t)jump->index * SLOT_SIZE), JUMP_SIZE);
		}
	}
	FOR_EACH(segment, module.bin->segments) {
		uintptr_t start = (module.bias + segment->span.start) / LARGEST_PAGE * LARGEST_PAGE;
		if (segment->executable)
			assert_int_equal(mprotect((void *)start, module.bias + segment->span.end - start,
						  PROT_READ | PROT_WRITE | PROT_EXEC),
					 0);
	}
	FOR_EACH(edit, edits)
		*edit->at = edit->byte;
	return hits;
}

static struct span function_named(struct module module, const char *name)
{
	const struct symbol *symbol = binary_symbol_named(module.bin, name);
	assert_non_null(symbol);
	return symbol ? symbol->span : (struct span){ 0 };
}

// The entry, and the returns.
static void add_sites(struct module module, uint64_t entry, uint64_t **sites)
{
	const struct code_map *map = code_map_at(module.maps, entry);
	const struct insn *insns = map ? map->body.insns : NULL;
	FOR_EACH(insn, insns)
		if (insn->address == entry || insn->flow == FLOW_RETURN)
			arrput(*sites, insn->address);
}

static struct window_plan plan_function(struct module module, const char *name, enum window_shapes shapes)
{
	SCOPED(array_free) uint64_t *sites = NULL;
	add_sites(module, function_named(module, name).start, &sites);
	assert_non_null(sites);
	return plan_for(module, sites, shapes);
}

enum { CALLS = 6 };

// Patches `name`, calls it and `other`, and compares with what they gave before. Returns the hits of its returns.
static uint64_t check_patched(const char *name, const char *other, size_t refusals)
{
	struct module module = open_module(NULL);
	struct window_plan plan = plan_function(module, name, WINDOWS_ANY);
	assert_int_equal(arrlen(plan.refusals), refusals);
	struct span function = function_named(module, name);
	long (*call)(long) = (long (*)(long))(module.bias + function.start);
	long (*call_other)(long) = other ? (long (*)(long))(module.bias + function_named(module, other).start) : labs;
	long expected[CALLS][2];
	for (long i = 0; i < CALLS; i++) {
		expected[i][0] = call(i);
		expected[i][1] = call_other(i);
	}
	const uint64_t *hits = install(module, &plan);
	for (long i = 0; i < CALLS; i++) {
		assert_int_equal(call(i), expected[i][0]);
		assert_int_equal(call_other(i), expected[i][1]);
	}
	uint64_t entries = 0, returns = 0;
	FOR_EACH(moved, plan.insns) {
		entries += moved->insn.address == function.start ? hits[moved - plan.insns] : 0;
		if (moved->insn.flow == FLOW_RETURN && span_holds(function, moved->insn.address))
			returns += hits[moved - plan.insns];
	}
	assert_int_equal(entries, CALLS);
	window_plan_release(&plan);
	close_module(module);
	return returns;
}

TEST(a_window_covers_branch_targets_by_relocating_the_branches)
{
	assert_int_equal(check_patched("loop_then_return", NULL, 0), CALLS);
	assert_int_equal(check_patched("loop_at_entry", NULL, 0), CALLS);
	assert_int_equal(check_patched("shared_return", NULL, 0), CALLS);
}

TEST(a_trampoline_lies_in_a_window_where_there_is_no_padding)
{
	assert_int_equal(check_patched("call_pop_return", NULL, 0), CALLS);
	assert_int_equal(check_patched("two_bytes", "neighbour", 0), CALLS);
}

TEST(neither_a_tail_call_nor_bytes_that_look_like_a_jump_are_in_the_way)
{
	assert_int_equal(check_patched("tail_call", NULL, 0), 0);
	assert_int_equal(check_patched("false_alarm", NULL, 0), CALLS);
}

TEST(a_return_traps_if_what_leads_to_it_cannot_be_redirected)
{
	assert_int_equal(check_patched("table_to_return", NULL, 1), 0);
	assert_int_equal(check_patched("goto_to_return", NULL, 1), 0);
	assert_int_equal(check_patched("short_jump_to_return", "short_jumper", 1), 0);
	assert_int_equal(check_patched("long_jump_to_return", "long_jumper", 1), 0);
	assert_int_equal(check_patched("skips_prefix", NULL, 1), 0);
}

TEST(a_short_loop_is_relocated_whole_or_not_at_all)
{
	struct module module = open_module(NULL);
	struct window_plan plan = plan_function(module, "loop_then_return", WINDOWS_ANY);
	size_t back_edges = 0;
	FOR_EACH(moved, plan.insns)
		back_edges += moved->insn.flow == FLOW_BRANCH && moved->insn.target < moved->insn.address &&
			      moved->target_index != TARGET_IS_ORIGINAL;
	assert_int_equal(back_edges, 1);
	window_plan_release(&plan);
	close_module(module);
}

static bool overlaps(void *taken, struct span span)
{
	return spans_overlap(*(struct span *)taken, span);
}

TEST(a_refusal_names_the_bytes_that_were_taken)
{
	struct module module = open_module(NULL);
	struct span function = function_named(module, "false_alarm"), taken = { function.start, function.end - 1 };
	struct window_plan plan;
	window_plan_init(&plan, module.maps,
			 &(struct window_request){ &taken.end, 1, WINDOWS_ANY, overlaps, &taken, false });
	assert_int_equal(arrlen(plan.groups), 0);
	assert_int_equal(arrlen(plan.refusals), 1);
	assert_true(plan.refusals && span_holds(taken, plan.refusals->taken_at));
	window_plan_release(&plan);
	close_module(module);
}

TEST(a_plan_is_kept_for_as_long_as_the_same_bytes_are_taken)
{
	struct module module = open_module(NULL);
	struct window_cache *cache = window_cache_create(module.bin);
	struct span function = function_named(module, "false_alarm"), taken = { 0 };
	uint64_t site = function.end - 1;
	struct window_request request = { &site, 1, WINDOWS_ANY, overlaps, &taken, false };
	for (int round = 0; round < 4; round++) {
		bool is_crowded = round % 2;
		taken = is_crowded ? (struct span){ function.start, site } : (struct span){ 0 };
		const struct window_plan *plan = window_cache_plan(cache, &request);
		assert_int_equal(arrlen(plan->groups), !is_crowded);
		assert_int_equal(arrlen(plan->refusals), is_crowded);
		assert_ptr_equal(window_cache_plan(cache, &request), plan);
	}
	window_cache_destroy(cache);
	close_module(module);
}

TEST(a_function_without_a_size_ends_before_the_linkage_table)
{
	struct module module = open_module(NULL);
	GElf_Shdr section = { 0 };
	assert_non_null(elf_section_named(module.bin->elf, ".init", &section));
	assert_int_equal(function_named(module, "_init").end, section.sh_addr + section.sh_size);
	close_module(module);
}

// Whole libraries.

// The entries and returns of the named functions, and one in `spacing` of the other instructions.
static uint64_t *library_sites(struct module module, uint32_t spacing)
{
	unsigned short seed[3] = { 1, 2, (unsigned short)spacing };
	uint64_t *sites = NULL;
	struct span function;
	FOR_EACH(segment, module.bin->segments) {
		for (uint64_t at = segment->span.start; segment->executable && at < segment->span.end; at++) {
			if (!binary_function_around(module.bin, at, &function))
				continue;
			code_map_cache_trim(module.maps, at, 0);
			const struct code_map *map = code_map_at(module.maps, at);
			const struct insn *insns = map && spacing ? map->body.insns : NULL;
			FOR_EACH(insn, insns)
				if (!insn->padding && !random_below(seed, spacing))
					arrput(sites, insn->address);
			add_sites(module, function.start, &sites);
			at = function.end - 1;
		}
	}
	return sites;
}

static int compare_texts(const void *left, const void *right)
{
	return strcoll(left, right);
}

// A digest of the results of much of the C library.
static uint64_t exercise_libc(void)
{
	static char texts[200][96];
	uint64_t digest = 0;
	regex_t pattern;
	if (regcomp(&pattern, "^([0-9]+) +(a|[b-f]+)?.*e[-+]0[0-4]", REG_EXTENDED | REG_ICASE) != 0)
		return 0;
	for (int i = 0; i < (int)COUNT_OF(texts); i++) {
		struct tm date;
		time_t moment = (time_t)i * 12345678;
		int length = snprintf(texts[i], sizeof *texts, "%-5d %x %.*s %e %Lg ", i * 7919 % 1000, i * i, i % 20,
				      "the quick brown fox jumps", i * 3.7, 1.0L / (i + 1));
		strftime(texts[i] + length, sizeof *texts - (size_t)length, "%a %F %j", gmtime_r(&moment, &date));
	}
	qsort(texts, COUNT_OF(texts), sizeof *texts, compare_texts);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		regmatch_t matches[3];
		SCOPED(free) char *copy = reallocate(text_copy(texts[i]), 100 + i * i * 10);
		digest = digest * 31 +
			 (regexec(&pattern, copy, COUNT_OF(matches), matches, 0) ? 0 : (uint64_t)matches[1].rm_eo);
		for (char *rest = copy, *word; (word = strsep(&rest, " -"));)
			digest = digest * 31 + (uint64_t)fmin(1e9, strtod(word, NULL)) + strtoul(word, NULL, 16) +
				 strspn(word, "0123") + (strstr(word, "ow") != NULL) + (strcasecmp(word, "MON") > 0);
	}
	regfree(&pattern);
	return digest;
}

TEST(libc_computes_the_same_with_windows_all_over_it)
{
	static const uint32_t spacings[] = { 0, 10, 1 };
	struct module module = open_module("libc.so.6");
	uint64_t expected = exercise_libc();
	assert_int_not_equal(expected, 0);
	for (size_t i = 0; i < COUNT_OF(spacings); i++) {
		SCOPED(array_free) uint64_t *sites = library_sites(module, spacings[i]);
		struct window_plan plan = plan_for(module, sites, WINDOWS_ANY);
		int status;
		pid_t child = fork();
		if (!child) {
			const uint64_t *hits = install(module, &plan);
			bool is_same = exercise_libc() == expected;
			size_t reached = 0;
			for (size_t j = 0; j < arrlenu(plan.insns); j++)
				reached += hits[j] != 0;
			_exit(!is_same ? 1 : reached < 100 ? 2 : 0);
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
		window_plan_release(&plan);
	}
	close_module(module);
}

// An instruction as objdump lists it.
struct listed {
	uint64_t address, target; // The second is 0 unless it is a direct jump or call.
	bool is_call, ends_flow, is_nop;
};

static struct listed *list_with_objdump(const char *path)
{
	SCOPED(free) char *command = text_format("objdump -d --no-show-raw-insn '%s'", path);
	SCOPED(free) char *line = NULL;
	struct listed *all = NULL;
	size_t capacity = 0;
	FILE *listing = popen(command, "r");
	while (listing && getline(&line, &capacity, listing) > 0) {
		char *text;
		struct listed insn = { .address = strtoull(line, &text, 16) };
		if (!text_starts(text, ":\t"))
			continue;
		text += strlen(":\t");
		text[strcspn(text, "<#")] = '\0';
		while (text_starts(text, "notrack ") || text_starts(text, "bnd ") || text_starts(text, "repz ") ||
		       text_starts(text, "addr32 ") || text_starts(text, "data16 ") || text_starts(text, "rex.W "))
			text = strchr(text, ' ') + 1;
		insn.is_call = text_starts(text, "call");
		insn.ends_flow = text_starts(text, "jmp") || text_starts(text, "ret") || text_starts(text, "ud2") ||
				 text_starts(text, "hlt");
		insn.is_nop = strstr(text, "nop") || text_starts(text, "xchg   %ax,%ax") || text_starts(text, "int3");
		if (insn.is_call || *text == 'j' || text_starts(text, "loop") || text_starts(text, "xbegin"))
			insn.target = strtoull(text + strcspn(text, " "), NULL, 16);
		arrput(all, insn);
		// objdump joins fwait to the instruction after it.
		static const char *const waiting[] = { "fstcw", "fstsw", "fstenv", "fsave", "fclex", "finit" };
		for (size_t i = 0; i < COUNT_OF(waiting); i++)
			if (text_starts(text, waiting[i]))
				arrput(all, (struct listed){ .address = insn.address + 1 });
	}
	assert_true(listing && pclose(listing) == 0);
	assert_true(arrlen(all) > 50000);
	return all;
}

// What a plan does to one byte.
struct fate {
	const struct window_group *group; // Of the instruction that begins here, if it is relocated.
	const struct window_insn *moved;
	const struct window_group *writer;
	bool has_jump;
};

static void note_writing(struct fate *fates, const struct window_group *group, uint64_t address, size_t size)
{
	for (uint64_t at = address; at < address + size; at++) {
		if (fates[at].writer || (fates[at].group && fates[at].group != group))
			fail_msg("%#jx is wanted twice", (uintmax_t)at);
		fates[at].writer = group;
	}
}

static struct fate *find_fates(const struct binary *bin, const struct window_plan *plan)
{
	struct fate *fates = allocate(bin->image.end, sizeof *fates);
	FOR_EACH(group, plan->groups) {
		for (const struct window_insn *moved = group->insns; moved < group->insns + group->insn_count;
		     moved++) {
			assert_null(fates[moved->insn.address].group);
			fates[moved->insn.address] = (struct fate){ .group = group, .moved = moved };
		}
	}
	FOR_EACH(group, plan->groups) {
		for (const struct window_jump *jump = group->jumps; jump < group->jumps + group->jump_count; jump++) {
			assert_int_equal(group->insns[jump->index].insn.address, jump->address);
			fates[jump->address].has_jump = true;
			note_writing(fates, group, jump->address, jump->trampoline ? SHORT_JUMP_SIZE : JUMP_SIZE);
			note_writing(fates, group, jump->trampoline, jump->trampoline ? JUMP_SIZE : 0);
		}
	}
	return fates;
}

static void check_way(const struct fate *fates, uint64_t from, uint64_t to, const struct window_insn *copy)
{
	if (copy ? copy != fates[to].moved || fates[from].group != fates[to].group
		 : (fates[to].moved || fates[to].writer) && !fates[to].has_jump)
		fail_msg("the way from %#jx to %#jx is broken", (uintmax_t)from, (uintmax_t)to);
}

static void check_against(const struct listed *listing, struct module module, const struct window_plan *plan)
{
	SCOPED(free) struct fate *fates = find_fates(module.bin, plan);
	bool is_dead = false; // In padding after the end of a flow.
	FOR_EACH(insn, listing) {
		const struct fate *fate = &fates[insn->address];
		const struct window_insn *moved = fate->moved;
		uint64_t next = insn < &arrlast(listing) ? insn[1].address : 0;
		is_dead &= insn->is_nop;
		for (uint64_t at = insn->address; at < LESSER(next, insn->address + INSN_MAX_SIZE); at++)
			if (fates[at].writer && fates[at].writer != fate->group && !is_dead)
				fail_msg("%#jx is overwritten, and not relocated", (uintmax_t)insn->address);
		bool has_copy = moved && moved->target_index != TARGET_IS_ORIGINAL;
		if (insn->target && insn->target < module.bin->image.end)
			check_way(fates, insn->address, insn->target,
				  has_copy ? &fate->group->insns[moved->target_index] : NULL);
		if (!insn->ends_flow && !is_dead)
			check_way(fates, insn->address, next, moved && moved->falls_to_next ? moved + 1 : NULL);
		assert_false(insn->is_call && moved && (moved->falls_to_next || has_copy));
		is_dead |= insn->ends_flow;
	}
	const struct symbol *symbols = binary_symbols(module.bin);
	FOR_EACH(symbol, symbols)
		check_way(fates, 0, symbol->span.start, NULL);
	FOR_EACH(refusal, plan->refusals)
		assert_true(!fates[refusal->site].moved && !fates[refusal->site].writer);
}

static void check_shapes(const struct window_plan *plan, enum window_shapes shapes)
{
	FOR_EACH(group, plan->groups) {
		assert_true(group->jump_count == 1 && group->jumps->index == 0);
		for (size_t i = 0; i < group->insn_count; i++) {
			const struct window_insn *moved = &group->insns[i];
			assert_int_equal(moved->target_index, TARGET_IS_ORIGINAL);
			assert_int_equal(moved->falls_to_next, i + 1 < group->insn_count);
			assert_false(shapes == WINDOWS_ONE_EXIT && moved->falls_to_next &&
				     moved->insn.flow != FLOW_NEXT);
		}
	}
}

static void check_library(struct module module)
{
	static const struct {
		uint32_t spacing;
		enum window_shapes shapes;
	} rounds[] = { { 0, WINDOWS_ANY }, { 5, WINDOWS_ANY }, { 5, WINDOWS_SIMPLE }, { 5, WINDOWS_ONE_EXIT } };
	SCOPED(array_free) struct listed *listing = list_with_objdump(module.bin->path);
	for (size_t i = 0; i < COUNT_OF(rounds); i++) {
		SCOPED(array_free) uint64_t *sites = library_sites(module, rounds[i].spacing);
		struct window_plan plan = plan_for(module, sites, rounds[i].shapes);
		check_against(listing, module, &plan);
		if (rounds[i].shapes != WINDOWS_ANY)
			check_shapes(&plan, rounds[i].shapes);
		assert_true(arrlen(plan.refusals) < arrlen(sites) / (rounds[i].spacing ? 5 : 50));
		window_plan_release(&plan);
	}
	close_module(module);
}

TEST(no_way_that_objdump_sees_leads_into_a_window_in_libc_or_libm)
{
	check_library(open_module("libc.so.6"));
	check_library(open_module("libm.so.6"));
}

RUN_TESTS(cmocka_unit_test(a_window_covers_branch_targets_by_relocating_the_branches),
	  cmocka_unit_test(a_trampoline_lies_in_a_window_where_there_is_no_padding),
	  cmocka_unit_test(neither_a_tail_call_nor_bytes_that_look_like_a_jump_are_in_the_way),
	  cmocka_unit_test(a_return_traps_if_what_leads_to_it_cannot_be_redirected),
	  cmocka_unit_test(a_short_loop_is_relocated_whole_or_not_at_all),
	  cmocka_unit_test(a_refusal_names_the_bytes_that_were_taken),
	  cmocka_unit_test(a_plan_is_kept_for_as_long_as_the_same_bytes_are_taken),
	  cmocka_unit_test(a_function_without_a_size_ends_before_the_linkage_table),
	  cmocka_unit_test(libc_computes_the_same_with_windows_all_over_it),
	  cmocka_unit_test(no_way_that_objdump_sees_leads_into_a_window_in_libc_or_libm))
