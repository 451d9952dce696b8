// What is added to jansson: encodings, and the words for what cannot be read.
#include "profile/json_input.h"
#include "profile/json_output.h"
#include "unit.h"

// Of a string literal, which may hold NULs.
#define PARSE(literal, out) json_parse(literal, sizeof(literal) - 1, out)

static const char sample[] =
	"{\"text\": \"a\\\"\\\\\\/\\b\\f\\n\\r\\t\\u00e9\\u20ac\\ud83d\\ude00 \xc3\xa9\xf0\x9f\x98\x80\", \"empty\": "
	"[{}, [], "
	"\"\"],\r\n"
	"\t\"numbers\": [0, -1, 1e6, 2.5E-3, 123456789012345678901, 999999999999999], \"words\": [true, false, null]}";

TEST(a_cut_anywhere_is_called_a_cut)
{
	json_auto_t *root = NULL;
	for (size_t size = 1; size < sizeof sample - 1; size++) {
		SCOPED(free) char *text = text_copy_part(sample, size);
		assert_error(json_parse(text, size, &root), "cut short");
	}
	assert_ok(PARSE(sample, &root));
}

TEST(other_faults_are_named)
{
	json_auto_t *root = NULL;
	assert_error(PARSE(" \r\n", &root), "it is empty");
	assert_error(PARSE("\xef\xbb\xbf", &root), "it is empty");
	assert_error(PARSE("{\n\"a\": 1,\n}", &root), "line 3: string or '}' expected");
	assert_error(PARSE("{} x", &root), "something follows the end");
	assert_error(PARSE("[\"\xe9\"]", &root), "byte 0xe9");
	assert_error(PARSE("[\"a\\u0000b\"]", &root), "which perforate never writes");
	assert_error(PARSE("[1e999]", &root), "overflow");
	assert_error(PARSE("[\0]\0", &root), "lacks its byte-order mark");
	assert_error(PARSE("\xff\xfe[\0]", &root), "cut short");
	assert_error(PARSE("\xff\xfe\"\0\x00\xdc\"\0", &root), "not valid UTF-16 at byte 4");
	char deep[5000] = "";
	memset(deep, '[', sizeof deep - 1);
	assert_error(PARSE(deep, &root), "more than 200 deep");
}

TEST(a_byte_order_mark_names_the_encoding)
{
	json_t *euros[5];
	assert_ok(PARSE("\xef\xbb\xbf\"\xe2\x82\xac\"", &euros[0]));
	assert_ok(PARSE("\xff\xfe\"\0\xac\x20\"\0", &euros[1]));
	assert_ok(PARSE("\xfe\xff\0\"\x20\xac\0\"", &euros[2]));
	assert_ok(PARSE("\xff\xfe\0\0\"\0\0\0\xac\x20\0\0\"\0\0\0", &euros[3]));
	assert_ok(PARSE("\0\0\xfe\xff\0\0\0\"\0\0\x20\xac\0\0\0\"", &euros[4]));
	for (size_t i = 0; i < COUNT_OF(euros); i++) {
		assert_string_equal(json_string_value(euros[i]), "\xe2\x82\xac");
		json_decref(euros[i]);
	}
}

TEST(an_integer_may_pass_63_bits)
{
	json_auto_t *root = NULL;
	assert_ok(PARSE("13835058055282163712", &root));
	assert_true(json_to_number(root) == 0x3p62);
}

TEST(what_is_printed_directly_reads_back)
{
	SCOPED(free) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	json_print_number("[", 0x1p64 - 2048, stream);
	json_print_number(",", NAN, stream);
	json_print_number(",", 0.1, stream);
	json_print_text(",", "a\"\n\xff", stream);
	json_print_text(",", NULL, stream);
	fputc(']', stream);
	fclose(stream);
	json_auto_t *read = json_loads(text, 0, NULL);
	json_auto_t *expected = json_pack("[fnfsn]", 0x1p64 - 2048, 0.1, "a\"\n\\xff");
	assert_true(json_equal(read, expected));
}

RUN_TESTS(cmocka_unit_test(a_cut_anywhere_is_called_a_cut), cmocka_unit_test(other_faults_are_named),
	  cmocka_unit_test(a_byte_order_mark_names_the_encoding), cmocka_unit_test(an_integer_may_pass_63_bits),
	  cmocka_unit_test(what_is_printed_directly_reads_back))
