// keeps_registers(N) gives every register, the flags and the word below sp, where Go has its frame pointer, a value.
// It makes N trips from at_trip to at_next, of 2 instructions each, and returns 0 if all the values are still there.
#include "function.inc"

#define ALL 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
#define KEPT 19,20,21,22,23,24,25,26,27,28,29,30
#define FLAGS 0xa0000000

function keeps_registers
	sub sp, sp, #96
	.cfi_def_cfa_offset 96
	.irp number, KEPT
	str x\number, [sp, #8 * (\number - 19)]
	.cfi_offset x\number, 8 * (\number - 19) - 96
	.endr
	mov x1, #FLAGS
	msr nzcv, x1
	.irp number, ALL
	mov x\number, #100 + \number
	.endr
	str x1, [sp, #-8]
at_trip:
	nop
	sub x0, x0, #1
at_next:
	cbnz x0, at_trip
	.irp number, ALL
	sub x\number, x\number, #100 + \number
	orr x0, x0, x\number
	.endr
	mrs x1, nzcv
	mov x2, #FLAGS
	eor x1, x1, x2
	orr x0, x0, x1
	ldr x1, [sp, #-8]
	sub x1, x1, #101
	orr x0, x0, x1
	.irp number, KEPT
	ldr x\number, [sp, #8 * (\number - 19)]
	.cfi_restore x\number
	.endr
	add sp, sp, #96
	.cfi_def_cfa_offset 0
	ret
end keeps_registers
