// Does to its code, and to its libraries, what runtimes do to theirs. The first argument says what.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef long function(long);

static char *text;
static size_t text_size, text_offset;

// It refers to nothing outside itself, so it runs at any address.
__attribute__((noipa, aligned(256))) static long scramble(long value)
{
	value = (value ^ value >> 7) * 0x1234567 & 0xffffffff;
	return (value ^ value >> 11) * 0x7654321 & 0xffffff;
}

__attribute__((noipa, aligned(256))) static long spin(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		;
	return rounds;
}

static void require(int condition, const char *what)
{
	if (condition)
		return;
	perror(what);
	exit(2);
}

static int find_text(struct dl_phdr_info *info, size_t size __attribute__((unused)), void *data __attribute__((unused)))
{
	size_t page = (size_t)getpagesize();
	for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
		if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
			continue;
		size_t skip = header->p_vaddr % page;
		text = (char *)(info->dlpi_addr + header->p_vaddr - skip);
		text_offset = header->p_offset - skip;
		text_size = (skip + header->p_filesz + page - 1) / page * page;
	}
	return 1;
}

static void call(function *callee, int times)
{
	long value = 1;
	while (times--)
		value = callee(value + times);
	printf("%ld\n", value);
}

static void *load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	require(library != NULL, path);
	return library;
}

static function *load_function(const char *path, const char *name)
{
	return (function *)dlsym(load(path), name);
}

static int open_self(void)
{
	return open("/proc/self/exe", O_RDONLY);
}

static function *scramble_in(char *copy)
{
	require(copy != MAP_FAILED, "mmap");
	return (function *)(copy + ((char *)scramble - text));
}

static char *map_text(void *place, int flags)
{
	return mmap(place, text_size, PROT_READ | PROT_EXEC, flags, open_self(), (off_t)text_offset);
}

// In the middle of unused addresses.
static char *copy_text(int from_file)
{
	const size_t margin = 16 << 20;
	char *copy = mmap(NULL, text_size + 2 * margin, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(copy != MAP_FAILED && mprotect(copy + margin, text_size, PROT_READ | PROT_WRITE) == 0, "mmap");
	copy += margin;
	if (from_file)
		require(pread(open_self(), copy, text_size, (off_t)text_offset) > 0, "pread");
	else
		memcpy(copy, text, text_size);
	__builtin___clear_cache(copy, copy + text_size);
	require(mprotect(copy, text_size, PROT_READ | PROT_EXEC) == 0, "mprotect");
	return copy;
}

static void move_text(int from_file)
{
	require(mremap(copy_text(from_file), text_size, text_size, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text,
		"mremap");
}

// Calls `callee` 25 times once the file `go` exists.
static void serve(function *callee)
{
	close(creat("ready", 0666));
	while (access("go", F_OK) != 0)
		usleep(1000);
	for (int i = 0; i < 25; i++)
		callee(10);
}

static void use_deleted(const char *path, const char *how)
{
	function *tally = load_function(path, "tally"), *churn = load_function(path, "churn");
	call(tally, 10);
	require(unlink(path) == 0, "unlink");
	load("libm.so.6");
	call(tally, 30);
	if (!strcmp(how, "serve"))
		serve(churn);
	if (!strcmp(how, "spin"))
		churn(200000000);
}

static void use_moved(const char *how)
{
	move_text(!strcmp(how, "from-file"));
	load("libm.so.6");
	call(scramble, 30);
	if (!strcmp(how, "serve"))
		serve(spin);
	if (!strcmp(how, "spin"))
		spin(200000000);
}

// The second time it is at the same place, and has lost the probes of the first.
static void use_second_mapping(void)
{
	for (int i = 0; i < 20; i++) // Enough for a probe in mmap to become a jump.
		munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	char *second = map_text(NULL, MAP_PRIVATE);
	call(scramble_in(second), 20);
	munmap(second, text_size);
	call(scramble_in(map_text(second, MAP_PRIVATE | MAP_FIXED)), 10);
	munmap(second, text_size);
}

// The kernel puts the copy right beside the library.
static void use_copied_function(const char *path)
{
	enum { SIZE = 64 };
	function *blend = load_function(path, "blend");
	call(blend, 10);
	char *copy = mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(copy != MAP_FAILED, "mmap");
	memcpy(copy, (void *)blend, SIZE);
	__builtin___clear_cache(copy, copy + SIZE);
	call((function *)copy, 30);
}

// Each is closed once the next is open, so that later ones take the places of earlier ones.
static void use_in_turn(char **paths)
{
	for (void *previous = NULL; *paths; paths++) {
		void *library = load(*paths);
		if (previous)
			dlclose(previous);
		call((function *)dlsym(previous = library, "tally"), 40);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argv[1], *last = argv[argc - 1];
	dl_iterate_phdr(find_text, NULL);
	call(scramble, 10);
	if (!strcmp(mode, "deleted"))
		use_deleted(argv[2], last);
	if (!strcmp(mode, "moved"))
		use_moved(last);
	if (!strcmp(mode, "second"))
		use_second_mapping();
	if (!strcmp(mode, "shared"))
		call(scramble_in(map_text(NULL, MAP_SHARED)), 30);
	if (!strcmp(mode, "unseen"))
		call(scramble_in((char *)syscall(SYS_mmap, 0L, text_size, PROT_READ | PROT_EXEC, MAP_PRIVATE,
						 open_self(), text_offset)),
		     30);
	if (!strcmp(mode, "copied"))
		call(scramble_in(copy_text(0)), 30);
	if (!strcmp(mode, "copied-function"))
		use_copied_function(argv[2]);
	if (!strcmp(mode, "in-turn"))
		use_in_turn(argv + 2);
	for (int i = 2; !strcmp(mode, "load") && i < argc; i++)
		call(load_function(argv[i], "tally"), 40);
	return 0;
}
