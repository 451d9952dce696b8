#include "region/spec.h"

#include "base/text.h"

#include <ctype.h>
#include <limits.h>

static size_t label_length(const char *text)
{
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) || (text[length] && strchr("_.-", text[length])))
		length++;
	bool is_operator = text_starts(text, "operator=") || text_starts(text, "operator-=");
	return text[length] == '=' && !is_operator ? length : 0;
}

// Cuts "@..." off the end of `body`.
static char *take_qualifier(char *body)
{
	char *at = strrchr(body, '@');
	// A Go module's path may hold one: example.org/lib@v1.2.0/file.go:10-20.
	if (!at || at == body || at[-1] == '\\' || strchr(at, ':'))
		return NULL;
	char *qualifier = text_trimmed(at + 1, strlen(at + 1));
	at -= at[-1] == '@';
	while (at > body && at[-1] == ' ')
		at--;
	*at = '\0';
	return qualifier;
}

static bool parse_line_number(const char *text, int *out)
{
	uint64_t number;
	if (!text_to_u64(text, 10, &number) || number > INT_MAX)
		return false;
	*out = (int)number;
	return true;
}

static bool parse_source_line(const char *text, struct source_line *out)
{
	const char *colon = strrchr(text, ':');
	if (!colon || colon == text || colon[-1] == ':' || !parse_line_number(colon + 1, &out->line))
		return false;
	free(out->file);
	out->file = text_copy_part(text, (size_t)(colon - text));
	return true;
}

static bool parse_address(const char *text, uint64_t *out)
{
	return !strncasecmp(text, "0x", 2) && text_to_u64(text + 2, 16, out);
}

// File names may hold the delimiter, so each place where it stands is tried.
static bool parse_range(const char *body, const char *delimiter, struct spec *spec)
{
	for (const char *at = body; (at = strstr(at, delimiter)); at++) {
		SCOPED(free) char *left = text_trimmed(body, (size_t)(at - body));
		SCOPED(free) char *right = text_trimmed(at + strlen(delimiter), strlen(at + strlen(delimiter)));
		if (parse_address(left, &spec->start) &&
		    (parse_address(right, &spec->end) || text_to_u64(right, 16, &spec->end))) {
			spec->kind = SPEC_ADDRESSES;
			return true;
		}
		if (!parse_source_line(left, &spec->from))
			continue;
		if (parse_line_number(right, &spec->to.line))
			spec->to.file = text_copy(spec->from.file);
		if (spec->to.file || parse_source_line(right, &spec->to)) {
			spec->kind = SPEC_LINES;
			return true;
		}
	}
	return false;
}

static struct error *check_range(const struct spec *spec)
{
	if (spec->kind == SPEC_ADDRESSES && spec->start == spec->end)
		return error_hint(error_new("the range '%s' is empty", spec->text),
				  "a range excludes its end; one address alone names the function around it");
	if (spec->kind == SPEC_LINES && spec->from.line == spec->to.line && text_equal(spec->from.file, spec->to.file))
		return error_hint(error_new("the range '%s' is empty", spec->text),
				  "a range excludes its end, so end it at the next line that has code");
	return NULL;
}

static struct error *parse_body(const char *body, const char *delimiter, struct spec *spec)
{
	if (!*body || (spec->qualifier && !*spec->qualifier))
		return error_hint(error_new("the region '%s' is incomplete", spec->text),
				  "give a function, FILE:LINE-LINE or 0xSTART-0xEND, and a file after any @");
	if (parse_range(body, delimiter, spec))
		return check_range(spec);
	if (parse_address(body, &spec->start)) {
		spec->kind = SPEC_ADDRESS;
		return NULL;
	}
	if (spec->from.file || parse_source_line(body, &spec->from))
		return error_hint(error_new("the range '%s' has no valid end", spec->text),
				  "write both ends, as in %s:%d%s%ld; the end is excluded", spec->from.file,
				  spec->from.line, delimiter, spec->from.line + 1L);
	if (!strncasecmp(body, "0x", 2))
		return error_hint(error_new("'%s' is not a valid address or range", spec->text),
				  "write hexadecimal addresses as objdump prints them, as in 0x1130%s0x11a0",
				  delimiter);
	name_query_init(&spec->query, body);
	return NULL;
}

struct error *spec_parse(const char *text, const char *delimiter, struct spec *out)
{
	if (strlen(text) > LONGEST_NAME)
		return error_hint(error_new("the region '%.40s...' is longer than %d bytes, which is the limit", text,
					    LONGEST_NAME),
				  "name it by a glob, or by its address");
	struct spec spec = { .text = text_trimmed(text, strlen(text)) };
	size_t label = label_length(spec.text);
	const char *rest = spec.text + label + (label > 0);
	SCOPED(free) char *body = text_trimmed(rest, strlen(rest));
	spec.labelled = label;
	spec.name = label ? text_copy_part(spec.text, label) : text_copy(spec.text);
	spec.qualifier = take_qualifier(body);
	spec.version = take_qualifier(body);
	struct error *err = parse_body(body, delimiter && *delimiter ? delimiter : "-", &spec);
	if (err)
		spec_release(&spec);
	else
		*out = spec;
	return err;
}

void spec_release(struct spec *spec)
{
	name_query_release(&spec->query);
	free(spec->text);
	free(spec->name);
	free(spec->qualifier);
	free(spec->version);
	free(spec->from.file);
	free(spec->to.file);
}

bool spec_qualifier_is_version(const struct spec *spec)
{
	const char *text = spec->qualifier;
	return text && !spec->version && isupper((unsigned char)*text) && strchr(text, '_') && !strstr(text, ".so") &&
	       !spec_names_many_files(spec);
}

bool spec_names_many_files(const struct spec *spec)
{
	return spec->qualifier && strpbrk(spec->qualifier, "*?");
}
