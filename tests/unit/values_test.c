#include "unit.h"

#include "region/value_expression.h"
#include "region/value_formats.h"
#include "region/value_syntax.h"

// The steps of a value, written in the order in which they are taken.
static void assert_parses(const char *text, const char *region, const char *expected)
{
	struct value_syntax syntax;
	assert_ok(value_parse(text, &syntax));
	SCOPED(free) char *steps = text_copy(syntax.name);
	FOR_EACH(step, syntax.steps) {
		if (step->kind == STEP_ELEMENT)
			text_append(&steps, " [%jd]", (intmax_t)step->index);
		else
			text_append(&steps, " %s", step->kind == STEP_MEMBER ? step->member : "*");
	}
	text_append(&steps, "%s", syntax.function == FUNCTION_STR ? " str" : syntax.function ? " log2" : "");
	assert_string_equal(steps, expected);
	assert_string_equal(syntax.region ? syntax.region : "", region);
	value_syntax_release(&syntax);
}

TEST(steps_bind_as_in_c)
{
	assert_parses("a->b.c", "", "a b c");
	assert_parses("*p->next[2]", "", "p next [2] *");
	assert_parses(" ( *p ) . x [ -0x10 ]", "", "p * x [-16]");
	assert_parses("str(**argv)", "", "argv * * str");
	assert_parses("log2 (pair.0)", "", "pair 0 log2");
	assert_parses("str", "", "str");
}

TEST(the_region_ends_at_the_last_lone_colon)
{
	assert_parses("ns::f(int):size", "ns::f(int)", "size");
	assert_parses("a.c:10-a.c:20:n", "a.c:10-a.c:20", "n");
	assert_parses("ns::total", "", "ns::total");
	assert_parses("ns::f:ns::total", "ns::f", "ns::total");
}

TEST(some_names_are_reserved)
{
	static const struct {
		const char *text;
		enum value_root root;
	} cases[] = { { "arg5", ROOT_ARGUMENT },  { "arg6", ROOT_NAME },     { "arg01", ROOT_NAME },
		      { "*retval", ROOT_RESULT }, { "caller", ROOT_CALLER }, { "(caller)", ROOT_NAME } };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct value_syntax syntax;
		assert_ok(value_parse(cases[i].text, &syntax));
		assert_int_equal(syntax.root, cases[i].root);
		value_syntax_release(&syntax);
	}
}

TEST(mistakes_say_where_they_are)
{
	static const char *const cases[][2] = {
		{ "", "a name at its end" },
		{ "5", "a name at '5'" },
		{ "a->", "the name of a member" },
		{ "a[i]", "at 'i]'" },
		{ "a[9999999999]", "a number below" },
		{ "str(a", "')'" },
		{ "a + 1", "nothing more at '+ 1'" },
		{ "a,b", "a list" },
		{ "len(a)", "no function len()" },
		{ "log2(str(a))", "inside another" },
		{ ":a", "no region" },
		{ "********************p", "too deeply" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct value_syntax syntax;
		assert_error(value_parse(cases[i][0], &syntax), cases[i][1]);
		value_syntax_release(&syntax);
	}
}

// All the memory that there is, from START on.
enum { START = 0x10000, MEMORY_SIZE = 128, END = START + MEMORY_SIZE, SLOT = FIRST_SHOWN_SLOT };
static char memory[MEMORY_SIZE];
static unsigned failed_reads;

static bool read_memory(void *context, uint64_t address, size_t size, uint64_t *out)
{
	(void)context;
	if (address < START || address > END - size) {
		failed_reads++;
		return false;
	}
	*out = 0;
	memcpy(out, memory + (address - START), size);
	return true;
}

// Runs it with `word` in the first register, and checks that the value after it is stored whatever happens.
static struct value assert_gives(struct expression expression, uint64_t word, const char *expected)
{
	SCOPED(array_free) struct value_op *code = NULL;
	struct expression next = expression_of(OP_CONSTANT, 7);
	struct value_source source = { .regs = &(struct regs){ { word } }, .address = START, .read = read_memory };
	struct value slots[MOST_SLOTS] = { 0 };
	struct value_string string;
	uint32_t stored = 0;
	uint8_t last = expression.ops[expression.count - 1].code;
	expression_store(&expression, SLOT, last == OP_STRING || last == OP_COUNTED_STRING ? 0 : FORMAT_UNSIGNED,
			 &code);
	expression_store(&next, SLOT_UNITS, FORMAT_UNSIGNED, &code);
	arrput(code, (struct value_op){ .code = OP_END });
	assert_ptr_equal(value_code_run(code, &source, slots, &string, &stored), code + arrlen(code));
	assert_int_equal(stored, 1U << SLOT_UNITS | (unsigned)(slots[SLOT].format != FORMAT_UNREADABLE) << SLOT);
	assert_int_equal(slots[SLOT_UNITS].bits, 7);
	SCOPED(free) char *text = value_formats_text(&(struct value_formats){ 0 }, slots[SLOT], &string);
	assert_string_equal(text, expected);
	return slots[SLOT];
}

static struct expression then(struct expression expression, enum value_opcode code, uint64_t operand)
{
	expression_add(&expression, code, operand);
	return expression;
}

static struct expression narrowed(struct expression expression, uint64_t bits, bool is_signed)
{
	expression_narrow(&expression, bits, is_signed);
	return expression;
}

#define WORD expression_of(OP_REGISTER, 0)

TEST(a_register_is_cut_and_extended_in_one_operation)
{
	assert_int_equal(narrowed(WORD, 32, true).count, 1);
	assert_gives(narrowed(WORD, 32, true), 0x12345678fffffffe, "-2");
	assert_gives(narrowed(WORD, 8, false), 0x1ff, "255");
	assert_gives(WORD, UINT64_MAX, "18446744073709551615");
	assert_gives(narrowed(narrowed(WORD, 8, true), 16, false), 0x80, "65408");
	assert_int_equal(assert_gives(narrowed(WORD, 16, true), 5, "5").format, assert_gives(WORD, 5, "5").format);
}

TEST(log2_rounds_down)
{
	struct expression of_signed = then(narrowed(WORD, 64, true), OP_LOG2, 0);
	assert_gives(of_signed, 0, "0");
	assert_gives(of_signed, 4095, "2048");
	assert_gives(of_signed, 4096, "4096");
	assert_gives(of_signed, UINT64_MAX, "0");
	assert_gives(then(WORD, OP_LOG2, 0), UINT64_MAX, "9223372036854775808");
}

TEST(a_load_reads_only_its_own_bytes)
{
	struct expression last_byte = narrowed(then(then(WORD, OP_OFFSET, 100), OP_LOAD, 27), 8, true);
	memory[MEMORY_SIZE - 1] = (char)-3;
	assert_gives(last_byte, START, "-3");
	assert_gives(last_byte, START + 1, "(unreadable)");
	failed_reads = 0;
	assert_gives(last_byte, 0, "(unreadable)");
	assert_int_equal(failed_reads, 0);
}

TEST(operands_keep_their_order)
{
	struct expression pair = then(WORD, OP_CONSTANT, 3);
	assert_gives(then(pair, OP_SUBTRACT, 0), 10, "7");
	assert_gives(then(pair, OP_SHIFT_LEFT, 0), 10, "80");
	assert_gives(narrowed(then(pair, OP_SHIFT_RIGHT_SIGNED, 0), 64, true), (uint64_t)-16, "-2");
	assert_gives(then(then(pair, OP_PICK, 1), OP_MULTIPLY, 0), 10, "30");
	assert_gives(then(then(pair, OP_ABOVE, 2), OP_DROP, 0), 10, "10");
	assert_gives(then(then(pair, OP_ABOVE, 3), OP_DROP, 0), 10, "(unreadable)");
	assert_gives(expression_of(OP_ADDRESS, (uint64_t)-36), 0, "65500");
}

TEST(code_that_would_overrun_the_stack_is_not_made)
{
	struct expression deep = WORD;
	assert_true(then(WORD, OP_ADD, 0).failed);
	assert_true(then(WORD, OP_PICK, 1).failed);
	for (int i = 1; i < VALUE_STACK_DEPTH; i++)
		expression_add(&deep, OP_CONSTANT, 1);
	assert_true(then(deep, OP_CONSTANT, 1).failed);
	for (int i = 1; i < VALUE_STACK_DEPTH; i++)
		expression_add(&deep, OP_ADD, 0);
	assert_gives(deep, 100, "107");
}

TEST(equal_strings_have_equal_bits_wherever_they_are)
{
	struct expression string = then(WORD, OP_STRING, LONGEST_STRING);
	memcpy(memory, "hello world\0hello world\0hello worle", sizeof "hello world" * 3);
	uint64_t bits = assert_gives(string, START, "hello world").bits;
	assert_int_equal(assert_gives(string, START + 12, "hello world").bits, bits);
	assert_int_not_equal(assert_gives(string, START + 24, "hello worle").bits, bits);
	assert_gives(then(WORD, OP_STRING, 4), START, "hell");
	assert_gives(then(then(WORD, OP_CONSTANT, 4), OP_COUNTED_STRING, 0), START + 9, "ld\\x00h");
	assert_gives(then(then(WORD, OP_CONSTANT, 0), OP_COUNTED_STRING, 0), 1, "");
}

TEST(a_string_is_not_read_past_its_end)
{
	struct expression string = then(WORD, OP_STRING, LONGEST_STRING);
	char longest[LONGEST_STRING + 1] = "";
	memset(memory, 'x', MEMORY_SIZE);
	failed_reads = 0;
	assert_gives(string, END - LONGEST_STRING, memset(longest, 'x', LONGEST_STRING));
	memory[MEMORY_SIZE - 1] = 0;
	assert_gives(string, END - 3, "xx");
	assert_int_equal(failed_reads, 0);
	memory[MEMORY_SIZE - 1] = 'y';
	assert_gives(string, END - 3, "xxy");
	assert_gives(string, END, "(unreadable)");
}

TEST(whatever_the_program_wrote_has_a_text)
{
	struct value_formats formats = { 0 };
	struct value_string string;
	memset(&string, 0, sizeof string);
	SCOPED(free) char *unknown = value_formats_text(&formats, (struct value){ .format = UINT32_MAX }, NULL);
	SCOPED(free)
	char *zeroes = value_formats_text(&formats, (struct value){ .format = FORMAT_STRING, .length = 255 }, &string);
	assert_string_equal(unknown, "(unreadable)");
	assert_int_equal(strlen(zeroes), LONGEST_STRING * strlen("\\x00"));
}

RUN_TESTS(cmocka_unit_test(steps_bind_as_in_c), cmocka_unit_test(the_region_ends_at_the_last_lone_colon),
	  cmocka_unit_test(some_names_are_reserved), cmocka_unit_test(mistakes_say_where_they_are),
	  cmocka_unit_test(a_register_is_cut_and_extended_in_one_operation), cmocka_unit_test(log2_rounds_down),
	  cmocka_unit_test(a_load_reads_only_its_own_bytes), cmocka_unit_test(operands_keep_their_order),
	  cmocka_unit_test(code_that_would_overrun_the_stack_is_not_made),
	  cmocka_unit_test(equal_strings_have_equal_bits_wherever_they_are),
	  cmocka_unit_test(a_string_is_not_read_past_its_end), cmocka_unit_test(whatever_the_program_wrote_has_a_text))
