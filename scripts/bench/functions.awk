# Writes `count` functions in assembly, which builds far sooner than C, and a table of them. As in a large C++ program,
# the names share a long prefix, and there are leaves, callers with two returns, and indirect tail calls.
BEGIN {
	bodies[0] = "mov $1, %eax; add $2, %eax; ret"
	bodies[1] = "test %rdi, %rdi; je 1f; push %rbx; .cfi_def_cfa_offset 16; call *%rdi; pop %rbx; .cfi_def_cfa_offset 8; ret;" \
		" 1: mov $1, %eax; ret"
	bodies[2] = "mov %rdi, %rax; xor %edi, %edi; jmp *%rax"
	print ".section .data.rel.ro; .p2align 3; .globl functions; functions:"
	for (i = 0; i < count; i++) {
		name = sprintf("_ZN7library9Component10step%06dEPFvvE", i)
		print ".text; .p2align 4; .type " name ", @function"
		print name ": .cfi_startproc; " bodies[i % 3] "; .cfi_endproc; .size " name ", . - " name
		print ".section .data.rel.ro; .quad " name
	}
	print ".quad 0; .section .note.GNU-stack, \"\", @progbits"
}
