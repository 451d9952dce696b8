// Intel's APX, which the test's other oracles are too old for. All bytes are as the GNU assembler 2.46 writes them.
#include "../unit.h"
#include "arch/translate.h"

enum { ADDRESS = 0x400000 };

struct code {
	const char *bytes;
	size_t size;
};
#define CODE(text) ((struct code){ text, sizeof(text) - 1 })

static struct insn decoded(struct code code)
{
	uint8_t padded[2 * INSN_MAX_SIZE] = { 0 };
	struct insn insn;
	memcpy(padded, code.bytes, code.size);
	assert_true(arch_decode(padded, sizeof padded, ADDRESS, &insn));
	assert_int_equal(insn.size, code.size);
	return insn;
}

TEST(lengths_and_flow)
{
	const struct code plain[] = {
		CODE("\xd5\x59\x89\xc7"),			      // mov %r16,%r31
		CODE("\xd5\x18\xb9\x88\x77\x66\x55\x44\x33\x22\x11"), // movabs $0x1122334455667788,%r17
		CODE("\x66\xd5\x10\x81\xc2\x34\x12"),		      // add $0x1234,%r18w
		CODE("\xd5\xd8\xaf\xe3"),			      // imul %r19,%r20
		CODE("\x62\xfc\xf4\x14\x81\xc0\x78\x56\x34\x12"),     // {nf} add $0x12345678,%r16,%r17
		CODE("\x62\xfc\x75\x14\x81\xc0\x34\x12"),	      // {nf} add $0x1234,%r16w,%r17w
		CODE("\x62\xec\xec\x10\x24\xc1\x03"),		      // shld $3,%r16,%r17,%r18
		CODE("\x62\xfc\x84\x04\xf7\xc0\x78\x56\x34\x12"),     // ctestz $0x12345678,%r16
		CODE("\x62\xfc\x84\x04\x83\xf8\x01"),		      // ccmpz $1,%r16
		CODE("\x62\xec\xec\x10\x44\xc8"),		      // cmovz %r16,%r17,%r18
	};
	for (size_t i = 0; i < COUNT_OF(plain); i++) {
		struct insn insn = decoded(plain[i]);
		assert_int_equal(insn.flow, FLOW_NEXT);
		assert_int_equal(arch_flags_use(&insn), FLAGS_MAY_BE_READ);
	}
	assert_int_equal(decoded(CODE("\xd5\x10\xff\xd0")).flow, FLOW_INDIRECT_CALL); // call *%r16
	decoded(CODE("\xc4\xe7\x7b\xf8\xc0\x34\x12\x00\x00"));			      // urdmsr $0x1234,%rax
	struct insn jmpabs = decoded(CODE("\xd5\x00\xa1\x88\x77\x66\x55\x44\x33\x22\x11"));
	assert_int_equal(jmpabs.flow, FLOW_INDIRECT_JUMP);
	assert_false(arch_is_translatable(&jmpabs));
}

TEST(stores_and_the_segment_base_are_noticed)
{
	struct insn push = decoded(CODE("\xd5\x10\x50")), push2 = decoded(CODE("\x62\xfc\x7c\x10\xff\xf1"));
	struct insn wrgsbase = decoded(CODE("\xf3\xd5\x98\xae\xd8"));
	assert_true(arch_may_store(&push) && arch_may_store(&push2));
	assert_true(arch_uses_block_pointer(&wrgsbase));
}

static void assert_moves_to(struct code original, struct code expected)
{
	struct insn insn = decoded(original);
	struct relocated moved;
	assert_ok(arch_relocate(&insn, ADDRESS + 8, &moved));
	assert_non_null(memmem(moved.code, moved.size, expected.bytes, expected.size));
}

TEST(moved_instructions_keep_their_operands)
{
	// mov 0x10(%rip),%r22 to mov 8(%rip),%r22
	assert_moves_to(CODE("\xd5\x48\x8b\x35\x10\0\0\0"), CODE("\xd5\x48\x8b\x35\x08\0\0\0"));
	// call *8(%r20) to jmp *8(%r20), although %r20 has the low bits of %rsp
	assert_moves_to(CODE("\xd5\x10\xff\x54\x24\x08"), CODE("\xd5\x10\xff\x64\x24\x08"));
}

static void assert_translates_to(struct code original, struct code expected)
{
	static uint8_t copy[FRAGMENT_MAX_SIZE];
	struct insn insn = decoded(original);
	struct fragment_shape shape = { 0 };
	assert_true(arch_is_translatable(&insn));
	struct fragment_layout layout =
		arch_write_fragment((struct fragment_source){ .shape = &shape, .insns = &insn, .count = 1 }, copy);
	assert_non_null(memmem(copy, layout.size, expected.bytes, expected.size));
}

TEST(translated_instructions_keep_their_operands)
{
	// jmp *8(%r20,%r25,8) to mov 8(%r20,%r25,8),%rdx
	assert_translates_to(CODE("\xd5\x32\xff\x64\xcc\x08"), CODE("\xd5\x3a\x8b\x54\xcc\x08"));
	// mov 0x10(%rip),%r22 to mov (%rdi),%r22
	assert_translates_to(CODE("\xd5\x48\x8b\x35\x10\0\0\0"), CODE("\xd5\x48\x8b\x37"));
	// add 0x10(%rip),%rsi,%r23 to add (%rbx),%rsi,%r23
	assert_translates_to(CODE("\x62\xf4\xc4\x10\x03\x35\x10\0\0\0"), CODE("\x62\xf4\xc4\x10\x03\x33"));
}

RUN_TESTS(cmocka_unit_test(lengths_and_flow), cmocka_unit_test(stores_and_the_segment_base_are_noticed),
	  cmocka_unit_test(moved_instructions_keep_their_operands),
	  cmocka_unit_test(translated_instructions_keep_their_operands))
