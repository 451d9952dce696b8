// See arch/loops.h.

	.macro begin name
	.globl \name
	.hidden \name
	.type \name, %function
	.balign 64
\name:	.cfi_startproc
	.endm

	.macro finish name
	.cfi_endproc
	.size \name, . - \name
	.endm

	.text
begin arch_loop_leaf
	mov x0, #1
	add x0, x0, #2
	cmp x0, #0
	b.ne 1f
	nop
1:	.rept 4
	add x0, x0, #3
	.endr
	mov x1, #0
	ret
finish arch_loop_leaf

begin arch_loop_outer
	stp x29, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	.rept 3
	bl arch_loop_leaf
	.endr
	mov x1, #0
	ldp x29, x30, [sp], #16
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
finish arch_loop_outer

begin arch_loop_spin
	mov x1, #0
1:	subs x0, x0, #1
	b.ne 1b
	mov x1, #0
	ret
finish arch_loop_spin

begin arch_loop_syscall
	mov x8, x3
	mov x5, x4
1:	subs x4, x4, #1
	b.ne 1b
	svc #0
2:	subs x5, x5, #1
	b.ne 2b
	mov x1, #0
	ret
finish arch_loop_syscall

begin arch_loop_touch
	mov w3, #1
1:	strb w3, [x0]
	add x0, x0, x1
	subs x2, x2, #1
	b.ne 1b
	ret
finish arch_loop_touch

begin arch_loop_chase
	mov x2, #0
1:	ldr x0, [x0]
	subs x1, x1, #1
	b.ne 1b
	ret
finish arch_loop_chase

// The branch waits for three multiplications, and meanwhile the core goes far down the path that it has guessed.
begin arch_loop_guess
	movz x2, #0x7f2d // 6364136223846793005
	movk x2, #0x4c95, lsl #16
	movk x2, #0xf42d, lsl #32
	movk x2, #0x5851, lsl #48
1:	mul x0, x0, x2
	add x0, x0, #1
	mul x3, x0, x0
	mul x3, x3, x2
	tbnz x3, #63, 2f
	add x4, x4, x2
2:	.rept 4
	add x5, x5, x2
	add x6, x6, x2
	add x7, x7, x2
	.endr
	subs x1, x1, #1
	b.ne 1b
	ret
finish arch_loop_guess

begin arch_loop_divide
	movz x1, #0xf29b // 1.0000001
	movk x1, #0x1ad7, lsl #16
	movk x1, #0x3ff0, lsl #48
	fmov d0, x1
	fmov d1, x1
1:	fdiv d0, d0, d1
	subs x0, x0, #1
	b.ne 1b
	ret
finish arch_loop_divide

begin arch_loop_add
	mov w1, #1
	.balign 16
1:	.rept 6
	add w2, w2, w1
	add w3, w3, w1
	add w4, w4, w1
	ldr w8, [sp]
	add w5, w5, w1
	add w6, w6, w1
	add w7, w7, w1
	ldr w9, [sp, #4]
	.endr
	subs x0, x0, #1
	b.ne 1b
	ret
finish arch_loop_add

begin arch_loop_jump
	mov x1, #0
1:	.rept 512
	b 2f
	.balign 32
2:
	.endr
	subs x0, x0, #1
	b.ne 1b
	ret
finish arch_loop_jump

// The linker keeps branch protection only if every object asks for it. These functions are only ever called directly.
#ifdef __ARM_FEATURE_BTI_DEFAULT
	.section .note.gnu.property, "a"
	.balign 8
	.word 4, 16, 5 // NT_GNU_PROPERTY_TYPE_0
	.asciz "GNU"
	.word 0xc0000000, 4, 3, 0 // GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC
#endif

	.section .note.GNU-stack, "", %progbits
