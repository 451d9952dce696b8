// Code that is made at run time calls `jumper` 100 times, which returns to it through a tail call. For x86-64.
#include <string.h>
#include <sys/mman.h>

static volatile int sink;

__attribute__((noinline)) static void callee(void)
{
	sink++;
}

static void (*volatile target)(void) = callee;

__attribute__((noinline)) static void jumper(void)
{
	target();
}

__attribute__((noinline)) static void afterwards(void)
{
	sink--;
}

int main(void)
{
	// push %rax; call *%rdi; pop %rax; ret
	static const unsigned char code[] = { 0x50, 0xff, 0xd7, 0x58, 0xc3 };
	void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		return 1;
	memcpy(page, code, sizeof code);
	for (int i = 0; i < 100; i++) {
		((void (*)(void (*)(void)))page)(jumper);
		afterwards();
	}
	return sink;
}
