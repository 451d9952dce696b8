// The ways into the runtime. A stub calls one with the frame in sp, the site in x17 and its return address in x18.
// The C code is compiled to leave x18 alone, so the way out is in that one place at every instruction.
#define SAVED_FLAGS [sp, #16]
#define SAVED(index) [sp, #24 + 8 * index]

	.macro way_in function
	.p2align 5
way_to_\function:
	stp x0, x1, SAVED(0)
	stp x2, x3, SAVED(2)
	stp x4, x5, SAVED(4)
	stp x6, x7, SAVED(6)
	stp x8, x9, SAVED(8)
	stp x10, x11, SAVED(10)
	stp x12, x13, SAVED(12)
	stp x14, x15, SAVED(14)
	str x16, SAVED(16)
	// The C code keeps these itself, unless it faults.
	str x19, SAVED(19)
	stp x20, x21, SAVED(20)
	stp x22, x23, SAVED(22)
	stp x24, x25, SAVED(24)
	stp x26, x27, SAVED(26)
	stp x28, x29, SAVED(28)
	mrs x0, nzcv
	str x0, SAVED_FLAGS
	mov x0, sp
	mov x1, x17
	bl \function
	ldr x0, SAVED_FLAGS
	msr nzcv, x0
	ldp x0, x1, SAVED(0)
	ldp x2, x3, SAVED(2)
	ldp x4, x5, SAVED(4)
	ldp x6, x7, SAVED(6)
	ldp x8, x9, SAVED(8)
	ldp x10, x11, SAVED(10)
	ldp x12, x13, SAVED(12)
	ldp x14, x15, SAVED(14)
	ldr x16, SAVED(16)
	ret x18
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
	brk #0

	.globl arch_try_read
	.hidden arch_try_read
arch_try_read:
	ldr x0, [x0]
	str x0, [x1]
	mov w0, #1
	ret
failed_read:
	mov w0, #0
	ret

	.globl arch_request
	.hidden arch_request
arch_request:
	brk #0
	ret

// A counter's number is part of the instruction that reads it. The runtime's pages do not enforce branch targets.
	.globl read_pmu_counter
	.hidden read_pmu_counter
read_pmu_counter:
	cmp x0, #32
	csel x0, x0, xzr, ls
	adr x1, 1f
	add x1, x1, x0, lsl #3
	isb
	br x1
1:
	mov x0, #0
	ret
	.irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
	mrs x0, pmevcntr\number\()_el0
	ret
	.endr
	mrs x0, pmccntr_el0
	ret

	way_in runtime_enter
	way_in runtime_return
	way_in runtime_other
	way_in runtime_counting
	way_in runtime_on_demand

	.section .note.GNU-stack, "", %progbits
