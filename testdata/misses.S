// A static program for comparing --simulate with cachegrind. It has a stack of its own, so that both see the same
// addresses. Counts are read from memory, as Valgrind drops a branch whose outcome it can work out.
// With -DSTRINGS it also runs rep instructions, each step of which cachegrind takes for a branch.
#define AREA (24 << 20)

	.text
	.globl _start
	.type _start, @function
_start:
	lea stack_end(%rip), %rsp
	mov $158, %eax // arch_prctl(ARCH_SET_FS, ...)
	mov $0x1002, %edi
	lea area+0x12340(%rip), %rsi
	syscall
	mov seed(%rip), %r15
	call strides
	call scattered
	call forms
	call switches
	call long_code
#ifdef STRINGS
	call strings
#endif
	mov $60, %eax
	xor %edi, %edi
	syscall
	.size _start, .-_start

.macro function name
	.type \name, @function
\name:
.endm

// Leaves random bits in r15, and those of them that fit the mask in `to`.
.macro random to, mask
	imul factor(%rip), %r15
	inc %r15
	mov %r15, \to
	shr $33, \to
	and $\mask, \to
.endm

// Twice through more than the last level holds, with some accesses over two lines.
function strides
	mov two(%rip), %edx
1:	lea area(%rip), %rsi
	mov many(%rip), %ecx
2:	add (%rsi), %rax
	mov %rax, 60(%rsi)
	add $200, %rsi
	dec %ecx
	jnz 2b
	dec %edx
	jnz 1b
	ret
	.size strides, .-strides

function scattered
	mov many(%rip), %ecx
	lea area(%rip), %r11
1:	random %rax, 0xffffff
	addl $1, (%r11,%rax)
	test $0x300, %eax
	jz 2f
	random %rdx, 0x1fff
	movups (%r11,%rdx,8), %xmm0
	movups %xmm0, area+64(,%rdx,4)
2:	test $1, %cl
	jnz 3f
	movb %al, 1(%r11,%rdx)
3:	dec %ecx
	jnz 1b
	ret
	.size scattered, .-scattered

function forms
	mov some(%rip), %ecx
1:	random %rbx, 0x1fff8
	push %rbp
	mov %rsp, %rbp
	sub %rbx, %rsp
	push area(%rbx)
	pop area+0x20000(%rbx)
	push %rbx
	push %rcx
	pop 8(%rsp)
	mov %fs:8(%rbx), %rax
	mov %rax, %fs:-64
	lea area(%rbx), %r11
	mov %r11, %r8
	bts $40, %r8
	mov %eax, 0x4000(%r8d)
	mov (%r11), %r11
	mov %r11, word(%rip)
	movabs word, %eax
	lea area+0x80000(%rbx), %rsi
	lea area+0x90004(%rbx), %rdi
	movsq
	lodsw
	stosl
	fldl area+0x40000(%rbx)
	fstps area+0x50000(%rbx)
	prefetcht0 area+0x60000(%rbx)
	nopl area+0x70000(%rbx)
	leave
	dec %ecx
	jnz 1b
	ret
	.size forms, .-forms

function switches
	mov some(%rip), %ecx
1:	random %rax, 3
	jmp *cases(,%rax,8)
case_0:	inc %rdx
case_1:	call *callee(%rip)
case_2:	mov callees(,%rax,8), %r11
	call *%r11
case_3:	dec %ecx
	jnz 1b
	ret
	.size switches, .-switches

function first
	ret
	.size first, .-first

function second
	ret
	.size second, .-second

// More than the first level holds, with instructions over two lines.
function long_code
	mov few(%rip), %ecx
1:	random %rax, 0xffff
	.rept 1200
	movabs $0x123456789, %rdx
	add area(%rax), %rdx
	mov %rdx, word(%rip)
	test %ecx, %eax
	jz 2f
	add $72, %rax
2:
	.endr
	dec %ecx
	jnz 1b
	ret
	.size long_code, .-long_code

function strings
	mov few(%rip), %ebx
1:	random %rsi, 0xfffff
	random %rdi, 0xfffff
	add $area + 0x100000, %rsi
	add $area + 0x300000, %rdi
	random %rcx, 0xfff
	rep movsb
	random %rcx, 0x3ff
	rep movsq
	random %rcx, 0xfff
	std
	rep movsw
	cld
	random %rcx, 0x7ff
	rep stosl
	rep stosb // No steps.
	mov $area + AREA - 0x8000, %esi
	mov $area + AREA - 0x4000, %edi
	movb $1, 3000(%rdi)
	mov many(%rip), %ecx
	repe cmpsb
	sub $2000, %rdi
	mov $1, %al
	repne scasb
	dec %ebx
	jnz 1b
	ret
	.size strings, .-strings

	.data
seed:	.quad 1
factor:	.quad 6364136223846793005
word:	.quad 0
cases:	.quad case_0, case_1, case_2, case_3
callees: .quad first, second, second
callee:	.quad first
two:	.long 2
few:	.long 12
some:	.long 5000
many:	.long 80000

	.bss
	.skip 1 << 18
stack_end:
	.balign 4096
area:	.skip AREA

	.section .note.GNU-stack, "", @progbits
