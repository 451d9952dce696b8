// Functions whose sim-cycles follow by hand. None has a conditional branch, and the stack and `warm` are in the cache.
	.text
	.globl _start
_start:
	lea warm(%rip), %rdi
	mov $4096, %ecx
	rep stosb
	call slow
	lea cold(%rip), %rsi
	call scan
	lea cold+0x10000(%rip), %rsi
	call jump_about
	mov $60, %eax
	xor %edi, %edi
	syscall

// 13 instructions: two divisions, an atomic one, a system call, a fill of 4,096 bytes and 10 steps of a load.
	.balign 64
	.type slow, @function
slow:
	xor %edx, %edx
	mov $39, %eax // getpid
	syscall
	div %rdi
	sqrtsd %xmm0, %xmm0
	mov $warm, %edi
	mov %edi, %esi
	lock incl (%rdi)
	mov $4096, %ecx
	rep stosb
	mov $10, %ecx
	rep lodsb
	ret
	.size slow, .-slow

// 100 loads, each `stride` bytes after the last, and the return: 601 bytes, in 10 lines.
.macro strides name, stride
	.balign 64
	.type \name, @function
\name:
	.set offset, 0
	.rept 100
	{disp32} mov offset(%rsi), %al
	.set offset, offset + \stride
	.endr
	ret
	.size \name, .-\name
.endm

strides scan, 64
strides jump_about, 4160

	.bss
	.balign 4096
warm:	.skip 8192
cold:	.skip 1 << 20

	.section .note.GNU-stack, "", @progbits
