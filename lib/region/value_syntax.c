#include "region/value_syntax.h"

#include <ctype.h>

enum { LONGEST_VALUE = 1000, MOST_STEPS = 16, DEEPEST_NESTING = 16 };

struct parser {
	const char *at;
	struct value_syntax *out;
};

static void skip_spaces(struct parser *parser)
{
	parser->at += strspn(parser->at, " \t");
}

static bool accept(struct parser *parser, const char *token)
{
	skip_spaces(parser);
	if (!text_starts(parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

static struct error *expected(const struct parser *parser, const char *what)
{
	struct error *err = *parser->at ? error_new("expected %s at '%s'", what, parser->at)
					: error_new("expected %s at its end", what);
	return error_hint(err, "a value looks like size, arg0, retval, req->kind, *p, argv[1], str(name), log2(size) "
			       "or caller");
}

static size_t name_length(const char *text)
{
	const char *at = text;
	while (isalnum((unsigned char)*at) || *at == '_' || *at == '$' || (unsigned char)*at >= 0x80 ||
	       (at > text && text_starts(at, "::")))
		at += *at == ':' ? 2 : 1;
	return (size_t)(at - text);
}

// NULL if there is none.
static char *take_name(struct parser *parser)
{
	skip_spaces(parser);
	size_t length = name_length(parser->at);
	parser->at += length;
	return length ? text_copy_part(parser->at - length, length) : NULL;
}

static struct error *parse_root(struct parser *parser)
{
	struct value_syntax *out = parser->out;
	skip_spaces(parser);
	if (isdigit((unsigned char)*parser->at) || !(out->name = take_name(parser)))
		return expected(parser, "a name");
	if (text_equal(out->name, "words") && !out->is_words && accept(parser, "(")) {
		free(TAKE(out->name));
		out->is_words = true;
		TRY(parse_root(parser));
		if (out->root != ROOT_ARGUMENT)
			return error_hint(error_new("words() takes one of arg0 to arg5"),
					  "write it as in words(arg0)[2]");
		return accept(parser, ")") ? NULL : expected(parser, "')'");
	}
	if (accept(parser, "(")) {
		if (text_equal(out->name, "str") || text_equal(out->name, "log2"))
			return error_hint(error_new("%s() is inside another value", out->name),
					  "str() and log2() go around the whole value, as in str(req->name)");
		return error_hint(error_new("there is no function %s()", out->name),
				  "there are str() and log2(), and words()");
	}
	if (text_equal(out->name, "retval"))
		out->root = ROOT_RESULT;
	if (strlen(out->name) == 4 && text_starts(out->name, "arg") && out->name[3] >= '0' &&
	    out->name[3] < '0' + NUMBERED_ARGUMENTS) {
		out->root = ROOT_ARGUMENT;
		out->argument = (unsigned)(out->name[3] - '0');
	}
	return NULL;
}

static struct error *parse_index(struct parser *parser, int64_t *out)
{
	bool is_negative = accept(parser, "-");
	struct parser before = *parser;
	SCOPED(free) char *digits = take_name(parser);
	uint64_t index;
	if (!digits || !text_to_u64(digits, 0, &index) || index > INT32_MAX)
		return expected(&before, "a number below 2147483648");
	*out = is_negative ? -(int64_t)index : (int64_t)index;
	return accept(parser, "]") ? NULL : expected(parser, "']'");
}

static struct value_step *add_step(struct parser *parser, const char *start, const char *end)
{
	arrput(parser->out->steps, ((struct value_step){ .operand = text_trimmed(start, (size_t)(end - start)) }));
	return &arrlast(parser->out->steps);
}

static struct error *parse_path(struct parser *parser, unsigned nesting)
{
	const char *start = parser->at;
	if (nesting > DEEPEST_NESTING)
		return error_hint(error_new("it is nested too deeply"), "the limit is %d", DEEPEST_NESTING);
	if (accept(parser, "*")) {
		start = parser->at;
		TRY(parse_path(parser, nesting + 1));
		add_step(parser, start, parser->at)->kind = STEP_TARGET;
		return NULL;
	}
	if (accept(parser, "(")) {
		TRY(parse_path(parser, nesting + 1));
		if (!accept(parser, ")"))
			return expected(parser, "')'");
	} else {
		TRY(parse_root(parser));
	}
	for (const char *end = parser->at;; end = parser->at) {
		if (accept(parser, "->") || accept(parser, ".")) {
			struct value_step *step = add_step(parser, start, end);
			step->kind = STEP_MEMBER;
			if (!(step->member = take_name(parser)))
				return expected(parser, "the name of a member");
		} else if (accept(parser, "[")) {
			struct value_step *step = add_step(parser, start, end);
			step->kind = STEP_ELEMENT;
			TRY(parse_index(parser, &step->index));
		} else {
			return NULL;
		}
	}
}

static bool accept_function(struct parser *parser, const char *name)
{
	struct parser ahead = *parser;
	if (!accept(&ahead, name) || !accept(&ahead, "("))
		return false;
	*parser = ahead;
	return true;
}

static struct error *parse_value(struct parser *parser)
{
	struct value_syntax *out = parser->out;
	if (accept_function(parser, "str"))
		out->function = FUNCTION_STR;
	else if (accept_function(parser, "log2"))
		out->function = FUNCTION_LOG2;
	const char *start = parser->at;
	TRY(parse_path(parser, 0));
	out->path = text_trimmed(start, (size_t)(parser->at - start));
	if (out->function && !accept(parser, ")"))
		return expected(parser, "')'");
	skip_spaces(parser);
	if (*parser->at == ',')
		return error_hint(error_new("it is a list"), "give one value to each option; --show may be repeated");
	if (*parser->at)
		return expected(parser, "nothing more");
	if (arrlen(out->steps) > MOST_STEPS)
		return error_hint(error_new("it has too many steps"), "the limit is %d", MOST_STEPS);
	// In any other form, the word is the name of a parameter.
	if (text_equal(out->text, "caller"))
		out->root = ROOT_CALLER;
	return NULL;
}

// A region may have any colons, but a value has them only in pairs.
static const char *last_lone_colon(const char *text)
{
	for (size_t i = strlen(text); i--;)
		if (text[i] == ':' && text[i + 1] != ':' && (!i || text[i - 1] != ':'))
			return &text[i];
	return NULL;
}

struct error *value_parse(const char *text, struct value_syntax *out)
{
	const char *colon = last_lone_colon(text), *value = colon ? colon + 1 : text;
	*out = (struct value_syntax){ .region = colon ? text_trimmed(text, (size_t)(colon - text)) : NULL,
				      .text = text_trimmed(value, strlen(value)) };
	if (out->region && !*out->region)
		return error_hint(error_new("there is no region before the colon"),
				  "write REGION:VALUE, or VALUE alone");
	if (strlen(out->text) > LONGEST_VALUE)
		return error_hint(error_new("it is too long"), "the limit is %d bytes", LONGEST_VALUE);
	return parse_value(&(struct parser){ out->text, out });
}

void value_syntax_release(struct value_syntax *syntax)
{
	FOR_EACH(step, syntax->steps) {
		free(step->member);
		free(step->operand);
	}
	arrfree(syntax->steps);
	free(syntax->region);
	free(syntax->text);
	free(syntax->path);
	free(syntax->name);
}
