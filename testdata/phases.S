// A static program whose code grows hot, and then takes its branches the other way. What `step` does depends only on the
// phase and on the round modulo 8, so its counts grow in proportion to ROUNDS, which is a multiple of 8. With -DOWN_STACK,
// cachegrind sees the same addresses.
#define AREA (256 << 10)

	.text
	.globl _start
	.type _start, @function
_start:
#ifdef OWN_STACK
	lea stack_end(%rip), %rsp
#endif
	xor %r13d, %r13d
	xor %r14d, %r14d
	call phase
	inc %r13d
	call phase
	mov $60, %eax
	xor %edi, %edi
	syscall
	.size _start, .-_start

	.type phase, @function
phase:
	mov rounds(%rip), %r15d
1:	call step
	dec %r15d
	jnz 1b
	ret
	.size phase, .-phase

// The short way has 14 instructions. It is taken in 7 of 8 rounds of the first phase, and in 1 of 8 of the second.
	.type step, @function
step:
	push %rbx
	push %rbp
	push %r12
	xor %eax, %eax
	test $7, %r15b
	setz %al
	cmp %eax, %r13d
	jne .Llong
	nop
.Lend:	pop %r12
	pop %rbp
	pop %rbx
	nop
	ret

// Accesses that share a register, while that moves and is replaced. Some lie in two lines.
.Llong:	add $1084, %r14d
	and $AREA - 1, %r14d
	lea area(%rip), %rbx
	add %r14, %rbx
	mov (%rbx), %rbp
	add 24(%rbx), %rbp
	add $40, %rbx
	mov %rbp, -8(%rbx)
	mov %bl, %bh
	mov 16(%rbx), %r11
	mov %r11, 4096(%rbx)
	// A loop of 1 to 4 trips, with flags that live on through its branches.
	mov %r15d, %ecx
	and $3, %ecx
	lea area(%rip), %r11
2:	mov %rcx, (%r11)
	sub $-2048, %r11
	cmp two(%rip), %ecx
	jb 3f
	ja 4f
	adc %rcx, %r12
3:	jrcxz .Lend
4:	lea -1(%rcx), %ecx
	jmp 2b
	.size step, .-step

	.data
rounds:	.long ROUNDS
two:	.long 2

	.bss
	.skip 4096 + 24
stack_end:
	.balign 4096
	.skip 1 << 16
area:	.skip AREA + (1 << 17)

	.section .note.GNU-stack, "", @progbits
