// Vector accesses whose simulated counts follow by hand. Each function runs once, on lines that nothing has used, and
// its return adds one load that hits. Without -DAVX512 it needs only AVX2.
	.text
	.globl _start
_start:
	lea area(%rip), %r11
	vmovdqu lines(%rip), %ymm9
	vmovdqu odd_lanes(%rip), %ymm10
	call gather
#ifdef AVX512
	vmovdqu32 lines(%rip), %zmm25
	mov $0x7ff0, %eax
	kmovw %eax, %k3
	call scatter
	vpmovsxdq lines(%rip), %zmm4
	kxnorw %k1, %k1, %k1
	call gather_wide
	call whole_lines
#endif
	mov $60, %eax
	xor %edi, %edi
	syscall

.macro function name, body:vararg
	.type \name, @function
\name:	\body
	ret
	.size \name, .-\name
.endm

// 4 lanes of 8, each in a line of its own.
function gather, vpgatherdd %ymm10, 0x10000(%r11,%ymm9,4), %ymm0
// 11 lanes of 16, of which the last 7 share a line.
function scatter, vpscatterdd %zmm0, 0x20000(%r11,%zmm25,4){%k3}
// 8 lanes, in half as many lines.
function gather_wide, vpgatherqq area+0x30000(,%zmm4,2), %zmm1{%k1}

// Displacements of one byte count in units of the access. These use lines 1, 1, 2, 2 and 3, and 3.
	.type whole_lines, @function
whole_lines:
	vmovdqa64 64(%r11), %zmm0
	vpaddd 124(%r11){1to16}, %zmm0, %zmm0
	vmovdqa64 %zmm0, 128(%r11)
	vmovdqu64 160(%r11), %zmm0
	vpmovqb %zmm0, 248(%r11)
	ret
	.size whole_lines, .-whole_lines

	.data
lines:	.long -64, -48, -32, -16, 0, 16, 32, 48, 64, 65, 66, 67, 68, 69, 70, 4096
odd_lanes: .long 0, -1, 0, -1, 0, -1, 0, -1

	.bss
	.balign 4096
area:	.skip 0x40000

	.section .note.GNU-stack, "", @progbits
