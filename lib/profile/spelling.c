#include "profile/spelling.h"

#include "base/text.h"

enum { ESCAPE_LENGTH = 4 };

// The byte that `text` starts by spelling, or 0.
static char spelled_byte(const char *text)
{
	if (!text_starts(text, "\\x") || strspn(text + 2, "0123456789abcdef") < 2)
		return 0;
	return (char)strtoul((const char[]){ text[2], text[3], '\0' }, NULL, 16);
}

char *spell_bytes(const char *bytes)
{
	SCOPED(free) char *guarded = allocate(strlen(bytes) + 1, ESCAPE_LENGTH);
	for (char *out = guarded; *bytes; bytes++)
		out = spelled_byte(bytes) ? stpcpy(out, "\\x5c") : mempcpy(out, bytes, 1);
	return text_as_utf8(guarded);
}

char *spell_printable(const char *bytes)
{
	SCOPED(free) char *valid = spell_bytes(bytes);
	return text_printable(valid);
}

char *spell_for_people(const char *bytes)
{
	SCOPED(free) char *printable = spell_printable(bytes);
	bool needs_quotes = !*bytes || *bytes == ' ' || *bytes == '"' || text_ends(bytes, " ");
	return needs_quotes ? text_format("\"%s\"", printable) : TAKE(printable);
}

char *bytes_from_spelling(const char *text)
{
	char *bytes = allocate(strlen(text) + 1, 1);
	for (char *out = bytes; *text; out++) {
		char spelled = spelled_byte(text);
		*out = *text;
		if (spelled)
			*out = spelled;
		text += spelled ? ESCAPE_LENGTH : 1;
	}
	return bytes;
}

bool is_whole_number(const char *bytes)
{
	bytes += *bytes == '-';
	return *bytes && !bytes[strspn(bytes, "0123456789")];
}
