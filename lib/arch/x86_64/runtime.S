// The ways into the runtime. A stub calls one with the site in %rcx, and with its return address just below the frame.
#include <sys/reg.h>

#define FRAME 8
#define SAVED_FLAGS (FRAME + 16)(%rsp)
#define SAVED(index) (FRAME + 24 + 8 * index)(%rsp)

	.macro way_in function
	.p2align 5
way_to_\function:
	mov %rax, SAVED(RAX)
	lahf
	seto %al
	mov %rax, SAVED_FLAGS
	mov %rdx, SAVED(RDX)
	mov %rsi, SAVED(RSI)
	mov %rdi, SAVED(RDI)
	mov %r8, SAVED(R8)
	mov %r9, SAVED(R9)
	mov %r10, SAVED(R10)
	mov %r11, SAVED(R11)
	// The C code keeps these itself, unless it faults.
	mov %rbx, SAVED(RBX)
	mov %rbp, SAVED(RBP)
	mov %r12, SAVED(R12)
	mov %r13, SAVED(R13)
	mov %r14, SAVED(R14)
	mov %r15, SAVED(R15)
	lea FRAME(%rsp), %rdi
	mov %rcx, %rsi
	call \function
	mov SAVED_FLAGS, %rax
	add $127, %al // Overflows if seto gave 1.
	sahf
	mov SAVED(RAX), %rax
	mov SAVED(RDX), %rdx
	mov SAVED(RSI), %rsi
	mov SAVED(RDI), %rdi
	mov SAVED(R8), %r8
	mov SAVED(R9), %r9
	mov SAVED(R10), %r10
	mov SAVED(R11), %r11
	ret
	.endm

	.text
	.p2align 2
	.globl runtime_table
runtime_table:
	.long way_to_runtime_enter - runtime_table, way_to_runtime_return - runtime_table
	.long way_to_runtime_other - runtime_table, way_to_runtime_counting - runtime_table
	.long way_to_runtime_on_demand - runtime_table
	.long finish_trap - runtime_table, arch_request - runtime_table
	.long arch_try_read - runtime_table, failed_read - runtime_table

finish_trap:
	int3

	.globl arch_try_read
	.hidden arch_try_read
arch_try_read:
	mov (%rdi), %rax
	mov %rax, (%rsi)
	mov $1, %eax
	ret
failed_read:
	xor %eax, %eax
	ret

	.globl arch_request
	.hidden arch_request
arch_request:
	int3
	ret

	way_in runtime_enter
	way_in runtime_return
	way_in runtime_other
	way_in runtime_counting
	way_in runtime_on_demand

	.section .note.GNU-stack, "", @progbits
