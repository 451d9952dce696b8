// See arch/loops.h. Each function has room for a jump at its entry and at its return.
#ifdef __CET__
#include <cet.h>
#endif

	.macro begin name
	.globl \name
	.hidden \name
	.type \name, @function
	.balign 64
\name:	.cfi_startproc
	.endm

	.macro finish name
	.cfi_endproc
	.size \name, . - \name
	.endm

	.text
begin arch_loop_leaf
	mov $1, %eax
	add $2, %eax
	test %eax, %eax
	jnz 1f
	nop
1:	.rept 4
	add $3, %eax
	.endr
	mov $0, %edx
	ret
finish arch_loop_leaf

begin arch_loop_outer
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	mov $0, %eax
	.rept 3
	call arch_loop_leaf
	.endr
	mov $0, %edx
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	ret
finish arch_loop_outer

begin arch_loop_spin
	mov $0, %eax
1:	dec %rdi
	jnz 1b
	mov $0, %edx
	ret
finish arch_loop_spin

begin arch_loop_syscall
	mov %rcx, %rax
	mov %r8, %r9
1:	dec %r8
	jnz 1b
	syscall
2:	dec %r9
	jnz 2b
	mov $0, %edx
	ret
finish arch_loop_syscall

begin arch_loop_touch
	mov $1, %eax
1:	mov %al, (%rdi)
	add %rsi, %rdi
	dec %rdx
	jnz 1b
	mov $0, %edx
	ret
finish arch_loop_touch

begin arch_loop_chase
	mov $0, %edx
	mov %rdi, %rax
1:	mov (%rax), %rax
	dec %rsi
	jnz 1b
	mov $0, %edx
	ret
finish arch_loop_chase

// The branch waits for three multiplications, and meanwhile the core goes far down the path that it has guessed.
begin arch_loop_guess
	movabs $6364136223846793005, %r8
	mov %rdi, %rax
1:	imul %r8, %rax
	inc %rax
	mov %rax, %rdx
	imul %rdx, %rdx
	imul %r8, %rdx
	test %rdx, %rdx
	js 2f
	add %r8, %rcx
2:	.rept 4
	add %r8, %r9
	add %r8, %r10
	add %r8, %r11
	.endr
	dec %rsi
	jnz 1b
	mov $0, %edx
	ret
finish arch_loop_guess

begin arch_loop_divide
	movabs $0x3ff000001ad7f29b, %rax // 1.0000001
	movq %rax, %xmm0
	movq %rax, %xmm1
1:	divsd %xmm1, %xmm0
	dec %rdi
	jnz 1b
	mov $0, %edx
	ret
finish arch_loop_divide

begin arch_loop_add
	mov $1, %esi
	.balign 16
1:	.rept 6
	add %esi, %eax
	add %esi, %ecx
	add %esi, %edx
	mov (%rsp), %r11d
	add %esi, %r8d
	add %esi, %r9d
	add %esi, %r10d
	mov 4(%rsp), %r11d
	.endr
	dec %rdi
	jnz 1b
	mov $0, %edx
	ret
finish arch_loop_add

begin arch_loop_jump
	mov $0, %eax
1:	.rept 512
	jmp 2f
	.balign 32, 0xcc
2:
	.endr
	dec %rdi
	jnz 1b
	mov $0, %edx
	ret
finish arch_loop_jump

	.section .note.GNU-stack, "", @progbits
