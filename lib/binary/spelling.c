#include "binary/spelling.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>

static bool starts_word(const char *start, const char *at, const char *word)
{
	return (at == start || !text_is_word_character(at[-1])) && text_starts(at, word) &&
	       !text_is_word_character(at[strlen(word)]);
}

// The length of `operator<<` and the like at `at`, whose brackets and stars are not what they seem; otherwise 0.
static size_t operator_length(const char *start, const char *at)
{
	static const char *const symbols[] = { "<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>",
					       "<=",  ">=",  "->",  "*=",  "<",	 ">",  "*" };
	if (*at != 'o' || !starts_word(start, at, "operator"))
		return 0;
	size_t length = strlen("operator");
	for (size_t i = 0; i < COUNT_OF(symbols); i++)
		if (text_starts(at + length, symbols[i]))
			return length + strlen(symbols[i]);
	return length;
}

static bool opens(const char *at)
{
	return *at == '<' || *at == '(' || *at == '[' || *at == '{';
}

static bool closes(const char *start, const char *at)
{
	return *at == ')' || *at == ']' || *at == '}' || (*at == '>' && !(at > start && at[-1] == '-'));
}

const char *spelling_skip_group(const char *text)
{
	const char *at = text;
	for (int depth = 0; *at;) {
		size_t length = operator_length(text, at);
		if (!length)
			depth += opens(at) - closes(text, at);
		at += length ? length : 1;
		if (!depth)
			break;
	}
	return at;
}

void spelling_drop_abi_tags(char *text)
{
	for (char *tag; (tag = strstr(text, "[abi:"));) {
		const char *after = spelling_skip_group(tag);
		memmove(tag, after, strlen(after) + 1);
	}
}

void spelling_drop_modules(char *text)
{
	char *out = text;
	for (const char *at = text; *at;) {
		if (*at != '@') {
			*out++ = *at++;
			continue;
		}
		// Dots join the words of a module's name, and one colon leads to its partition.
		do
			at++;
		while (text_is_word_character(*at) || ((*at == '.' || *at == ':') && text_is_word_character(at[1])));
	}
	*out = '\0';
}

char *spelling_unescape(const char *text)
{
	char *plain = allocate(strlen(text) + 1, 1), *out = plain;
	for (; *text; text++)
		*out++ = *(text += *text == '\\' && text[1]);
	return plain;
}

static void put_word(char *start, char **out, const char *word)
{
	if (*out > start && text_is_word_character((*out)[-1]))
		*(*out)++ = ' ';
	*out = stpcpy(*out, word);
}

// Keeps spaces only between words, and turns `const T` into `T const`, as the demangler has it.
static char *respell(const char *text)
{
	char *start = allocate(2 * strlen(text) + 1, 1), *out = start;
	uint64_t owed_const = 0; // A bit for each depth of brackets.
	for (const char *at = text; *at; at++) {
		bool operator_ends = out - start > 8 && out[-1] == '<' && text_starts(out - 9, "operator<");
		if (isspace((unsigned char)*at)) {
			if (out > start && ((text_is_word_character(out[-1]) && text_is_word_character(at[1])) ||
					    (operator_ends && at[1] == '<')))
				*out++ = ' ';
			continue;
		}
		if (*at == 'c' && out > start && strchr("(,<", out[-1]) && starts_word(text, at, "const")) {
			owed_const |= 1;
			at += strlen("const") - 1;
			continue;
		}
		if ((owed_const & 1) && strchr("*&,)>", *at)) {
			put_word(start, &out, "const");
			owed_const--;
		}
		if (opens(at))
			owed_const <<= 1;
		else if (closes(text, at))
			owed_const >>= 1;
		*out++ = *at;
	}
	return start;
}

// The standard containers' last template arguments, which nobody writes.
static void drop_default_arguments(char *text)
{
	static const char *const defaults[] = { ",std::allocator<", ",std::less<",	     ",std::equal_to<",
						",std::hash<",	    ",std::default_delete<", ",std::char_traits<" };
	for (size_t i = 0; i < COUNT_OF(defaults) && strstr(text, ",std::"); i++) {
		for (char *at = text; (at = strstr(at, defaults[i]));) {
			const char *after = spelling_skip_group(strchr(at, '<'));
			if (*after == '>')
				memmove(at, after, strlen(after) + 1);
			else
				at++;
		}
	}
}

char *spelling_canonical(const char *text)
{
	static const char *const same[][2] = {
		{ "(anonymous namespace)::", "" },
		{ "::__cxx11::", "::" },
		{ "::__1::", "::" },
		{ "::<", "<" },
		{ "std::basic_string<char,std::char_traits<char>,std::allocator<char>>", "std::string" },
		{ "std::basic_string_view<char,std::char_traits<char>>", "std::string_view" },
		{ "std::basic_ostream<char,std::char_traits<char>>", "std::ostream" },
		{ "std::basic_istream<char,std::char_traits<char>>", "std::istream" },
		{ "std::stringconst", "std::string const" },
		{ "std::string_viewconst", "std::string_view const" },
		{ "streamconst", "stream const" },
		{ "(void)", "()" },
		{ "[...]", "" }, // Go's tracebacks write generics so.
	};
	if (!strpbrk(text, ":( <["))
		return text_copy(text);
	char *canonical = respell(text_starts(text, "::") ? text + 2 : text);
	spelling_drop_abi_tags(canonical);
	for (size_t i = 0; i < COUNT_OF(same); i++)
		if (strstr(canonical, same[i][0]))
			text_replace(&canonical, same[i][0], same[i][1]);
	drop_default_arguments(canonical);
	return canonical;
}

bool spelling_names(const char *wanted, const char *name)
{
	const char *at = name, *want = wanted;
	while (*at) {
		size_t length = operator_length(name, at);
		if (length && (operator_length(wanted, want) != length || strncmp(at, want, length) != 0))
			return false;
		if (length || *at == *want) {
			at += length ? length : 1;
			want += length ? length : 1;
		} else if (at > name && (*at == '<' || (*at == '[' && at[1] != ']') || text_starts(at, " <"))) {
			at = spelling_skip_group(at + (*at == ' '));
		} else {
			return !*want && want > wanted && want[-1] == ')' && (text_starts(at, "const") || *at == '&');
		}
	}
	return !*want;
}

char *spelling_key(const char *text)
{
	// Manglers abbreviate these, and thunks and the like are described in words.
	static const char *const unspelled = " std allocator basic_string string basic_istream istream basic_ostream "
					     "ostream basic_iostream iostream ";
	const char *key = "";
	size_t key_length = 0;
	for (const char *at = text; *at && !operator_length(text, at);) {
		size_t length = 0;
		while (text_is_word_character(at[length]))
			length++;
		SCOPED(free) char *word = length ? text_copy_part(at, length) : NULL;
		if (length && at[length] != ' ' && (at == text || !strchr(")", at[-1])) && !strstr(unspelled, word) &&
		    (length >= 4 || length > key_length)) {
			key = at;
			key_length = length;
		}
		at = length ? at + length : opens(at) ? spelling_skip_group(at) : at + 1;
	}
	return text_copy_part(key, key_length);
}

char *spelling_glob(const char *text)
{
	char *glob = allocate(2 * strlen(text) + 1, 1), *out = glob;
	const char *literal_until = text;
	bool wild = false;
	for (const char *at = text; *at; at++) {
		size_t length = at >= literal_until ? operator_length(text, at) : 0;
		if (length)
			literal_until = at + length + (at[length] == '?');
		else if (at >= literal_until && (*at == '(' || *at == '<'))
			literal_until = spelling_skip_group(at);
		bool escaped = *at == '\\' && at[1];
		at += escaped;
		if (!escaped && at >= literal_until && (*at == '*' || *at == '?'))
			wild = true;
		else if (strchr("*?[]\\", *at))
			*out++ = '\\';
		*out++ = *at;
	}
	if (!wild)
		free(TAKE(glob));
	return glob;
}

bool spelling_matches_glob(const char *glob, const char *name)
{
	return fnmatch(glob, name, 0) == 0;
}
