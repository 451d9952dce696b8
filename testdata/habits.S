// x86-64 code in shapes that ordinary C does not have. habits.c calls it.
	.text
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

// As -fsanitize=kcfi lays it out: the caller checks the bytes before the function.
	.p2align 4
FUNCTION(__cfi_typed)
	mov $0x12345678, %eax
END(__cfi_typed)
FUNCTION(typed)
	lea 1(%rdi), %rax
	ret
END(typed)

FUNCTION(call_typed)
	cmpl $0x12345678, typed-4(%rip)
	je typed
	ud2
END(call_typed)

// It has no size. The loop after it has no name, and takes all the time.
	.p2align 4
FUNCTION(sizeless)
	test %rdi, %rdi
	jz 1f
	ret
1:	xor %eax, %eax
	ret

	.p2align 4
.Lunnamed:
#ifdef UNWIND_TABLES
	.cfi_startproc
#endif
1:	dec %rdi
	jnz 1b
	ret
#ifdef UNWIND_TABLES
	.cfi_endproc
#endif

FUNCTION(spin)
	jmp .Lunnamed
END(spin)

// A longjmp whose pointer guard is a variable, as in glibc 2.44. The buffer has glibc's layout.
FUNCTION(guarded_setjmp)
	mov %rbx, (%rdi)
	mov %rbp, 8(%rdi)
	mov %r12, 16(%rdi)
	mov %r13, 24(%rdi)
	mov %r14, 32(%rdi)
	mov %r15, 40(%rdi)
	lea 8(%rsp), %rax
	mov %rax, 48(%rdi)
	mov (%rsp), %rax
	xor GUARD(%rip), %rax
	rol $17, %rax
	mov %rax, 56(%rdi)
	xor %eax, %eax
	ret
END(guarded_setjmp)

FUNCTION(_longjmp)
	mov (%rdi), %rbx
	mov 8(%rdi), %rbp
	mov 16(%rdi), %r12
	mov 24(%rdi), %r13
	mov 32(%rdi), %r14
	mov 40(%rdi), %r15
	mov 48(%rdi), %rsp
	mov 56(%rdi), %rdx
	ror $17, %rdx
	xor GUARD(%rip), %rdx
	mov %esi, %eax
	jmp *%rdx
END(_longjmp)

// Each of these takes its two arguments off the stack. They have 5, 5, 1 and 2 instructions.
FUNCTION(pops_and_pushes)
	pop %rcx
	pop %rax
	pop %rdx
	push %rcx
	ret
END(pops_and_pushes)

FUNCTION(moves_address)
	mov 8(%rsp), %rax
	mov (%rsp), %rcx
	mov %rcx, 16(%rsp)
	add $16, %rsp
	ret
END(moves_address)

FUNCTION(jumps_on)
	jmp returns_and_pops
END(jumps_on)

FUNCTION(returns_and_pops)
	mov 8(%rsp), %rax
	ret $16
END(returns_and_pops)

// call_with_two(function, argument)
FUNCTION(call_with_two)
	push %rsi
	push %rsi
	call *%rdi
	ret
END(call_with_two)

	.section .note.GNU-stack, "", @progbits
