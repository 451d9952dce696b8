#include "binary/name.h"

#include "base/text.h"
#include "binary/spelling.h"

// Debian keeps libiberty's headers in a folder; Red Hat's systems do not.
#if __has_include(<libiberty/demangle.h>)
#include <ctype.h>
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#include <setjmp.h>
#include <stdio.h>

struct name_forms {
	char *base; // The raw name less its clone suffixes.
	char *plain, *signature;
	char *canonical_plain, *canonical_signature;
	char *alias;	   // Canonical: `Type::method` for Rust's `<Type as Trait>::method`.
	struct name owner; // Of a Rust closure. Its raw name is `owner_text`.
	char *owner_text;
};

static const char *const clone_words[] = { "isra",   "constprop", "part",	 "cold",       "__part", "warm",
					   "eh",     "lto_priv",  "llvm",	 "localalias", "clone",	 "specialized",
					   "__uniq", "abi0",	  "abiinternal", "cfi" };

static bool is_number(const char *text, size_t length)
{
	return length && strspn(text, "0123456789") >= length;
}

// ThinLTO appends the hash of its module to a local function that it makes global for control-flow integrity.
static bool is_module_hash(const char *text, size_t length)
{
	return length == 32 && strspn(text, "0123456789abcdef") >= length;
}

static bool is_clone_word(const char *text, size_t length)
{
	for (size_t i = 0; i < COUNT_OF(clone_words); i++)
		if (strlen(clone_words[i]) == length && !strncmp(text, clone_words[i], length))
			return true;
	return false;
}

// The length of the name without its trailing run of clone words and numbers.
static size_t base_length(const struct name *name)
{
	const char *raw = name->raw;
	size_t end = strlen(raw), base = end;
	for (const char *dot; (dot = memrchr(raw, '.', end)) && dot != raw; end = (size_t)(dot - raw)) {
		size_t length = end - (size_t)(dot + 1 - raw);
		bool word = is_clone_word(dot + 1, length),
		     number = is_number(dot + 1, length) || is_module_hash(dot + 1, length);
		if (!word && !number)
			break;
		// Go has `main.init.0` and `main.part`, and its programs may hold C functions too.
		bool ambiguous = name->dialect == DIALECT_GO && !text_starts(dot, ".abi") && (number || base == end);
		if (!ambiguous)
			base = (size_t)(dot - raw);
	}
	return base;
}

const char *name_cold_suffix(const char *raw)
{
	// BOLT adds the second, and clang's -fbasic-block-sections, for Propeller, the last two.
	static const char *const words[] = { ".cold", ".warm", ".__part", ".eh" };
	for (const char *dot = raw; (dot = strchr(dot, '.')); dot++)
		for (size_t i = 0; i < COUNT_OF(words); i++)
			if (text_starts(dot, words[i]) && strchr(".", dot[strlen(words[i])]))
				return dot;
	return NULL;
}

enum piece name_piece(const struct name *name)
{
	if (!strchr(name->raw, '.'))
		return PIECE_WHOLE;
	const char *suffix = name->raw + base_length(name);
	if (name_cold_suffix(suffix))
		return PIECE_COLD;
	return strstr(suffix, ".part") ? PIECE_PART : PIECE_WHOLE;
}

// Such names hold C or D and a digit, or CI. Looking for that is far quicker than parsing them.
static bool may_be_structor(const char *raw)
{
	while ((raw = strpbrk(raw, "CD")))
		if (isdigit((unsigned char)*++raw) || *raw == 'I')
			return true;
	return false;
}

uint8_t name_variant(const struct name *name)
{
	enum { DELETING = 1, COMPLETE, BASE };
	if (!text_starts(name->raw, "_Z") || !may_be_structor(name->raw))
		return 0;
	SCOPED(free) char *base = text_copy_part(name->raw, base_length(name));
	enum gnu_v3_dtor_kinds destructor = is_gnu_v3_mangled_dtor(base);
	if (destructor)
		return destructor == gnu_v3_deleting_dtor	   ? DELETING
		       : destructor == gnu_v3_complete_object_dtor ? COMPLETE
								   : BASE;
	enum gnu_v3_ctor_kinds constructor = is_gnu_v3_mangled_ctor(base);
	return !constructor ? 0 : constructor == gnu_v3_complete_object_ctor ? COMPLETE : BASE;
}

static char *decode_go_escapes(const char *raw)
{
	char *plain = text_copy(raw);
	text_replace(&plain, "%2e", ".");
	return plain;
}

static char *decode_fortran_module(const char *raw)
{
	const char *separator = text_starts(raw, "__") ? strstr(raw + 2, "_MOD_") : NULL;
	return separator ? text_format("%.*s::%s", (int)(separator - raw - 2), raw + 2, separator + 5) : NULL;
}

struct demangling {
	jmp_buf too_long;
	size_t length;
	char text[LONGEST_NAME];
};

static void take_piece(const char *piece, size_t length, void *context)
{
	struct demangling *demangling = context;
	if (length > sizeof demangling->text - demangling->length)
		longjmp(demangling->too_long, 1);
	if (length)
		memcpy(demangling->text + demangling->length, piece, length);
	demangling->length += length;
}

// A mangled name refers back to its own parts, so a short one can stand for terabytes. libiberty has no way to be told
// to stop, but these forms of its functions work on the stack, and so can be jumped out of.
static char *demangle_with(int (*demangler)(const char *, int, demangle_callbackref, void *), const char *base,
			   int options)
{
	struct demangling demangling;
	demangling.length = 0;
	if (setjmp(demangling.too_long))
		return NULL;
	return demangler(base, options, take_piece, &demangling) ? text_copy_part(demangling.text, demangling.length)
								 : NULL;
}

static char *demangle(const char *base, enum dialect dialect, int options)
{
	char *text = NULL;
	if (text_starts(base, "_Z") || text_starts(base, "_R"))
		text = demangle_with(rust_demangle_callback, base, 0);
	if (!text && text_starts(base, "_Z")) {
		text = demangle_with(cplus_demangle_v3_callback, base, options | DMGL_ANSI);
		if (text)
			spelling_drop_modules(text);
	}
	if (!text)
		text = decode_fortran_module(base);
	if (!text)
		text = dialect == DIALECT_GO ? decode_go_escapes(base) : text_copy(base);
	return text;
}

static char *rust_method_alias(const char *plain)
{
	const char *after = *plain == '<' ? spelling_skip_group(plain) : NULL;
	if (!after || after == plain + 1 || !text_starts(after, "::"))
		return NULL;
	const char *end = plain + 1;
	while (end < after - 1 && !text_starts(end, " as "))
		end = *end == '<' ? spelling_skip_group(end) : end + 1;
	SCOPED(free) char *alias = text_format("%.*s%s", (int)(end - plain - 1), plain + 1, after);
	return spelling_canonical(alias);
}

static struct name_forms *forms_of(struct name *name)
{
	if (name->forms)
		return name->forms;
	struct name_forms *forms = name->forms = NEW(struct name_forms);
	forms->base = text_copy_part(name->raw, base_length(name));
	forms->plain = demangle(forms->base, name->dialect, 0);
	spelling_drop_abi_tags(forms->plain);
	forms->canonical_plain = spelling_canonical(forms->plain);
	forms->alias = rust_method_alias(forms->plain);
	return forms;
}

void name_release(struct name *name)
{
	struct name_forms *forms = TAKE(name->forms);
	if (!forms)
		return;
	free(forms->base);
	free(forms->plain);
	free(forms->signature);
	free(forms->canonical_plain);
	free(forms->canonical_signature);
	free(forms->alias);
	name_release(&forms->owner);
	free(forms->owner_text);
	free(forms);
}

const char *name_plain(struct name *name)
{
	return forms_of(name)->plain;
}

const char *name_signature(struct name *name)
{
	struct name_forms *forms = forms_of(name);
	if (!forms->signature) {
		forms->signature = demangle(forms->base, name->dialect, DMGL_PARAMS | DMGL_RET_DROP);
		spelling_drop_abi_tags(forms->signature);
		forms->canonical_signature = spelling_canonical(forms->signature);
	}
	return forms->signature;
}

struct name *name_closure_owner(struct name *name)
{
	if (!text_starts(name->raw, "_RNC") && !(text_starts(name->raw, "_ZN") && strstr(name->raw, "$closure$")))
		return NULL;
	struct name_forms *forms = forms_of(name);
	const char *last = strrchr(forms->plain, ':');
	if (!last || last - forms->plain < 2 || !(text_equal(last, ":{{closure}}") || text_starts(last, ":{closure#")))
		return NULL;
	if (!forms->owner_text)
		forms->owner.raw = forms->owner_text = text_copy_part(forms->plain, (size_t)(last - 1 - forms->plain));
	return &forms->owner;
}

void name_query_init(struct name_query *query, const char *text)
{
	SCOPED(free) char *escaped = spelling_canonical(text);
	*query = (struct name_query){ .text = spelling_unescape(text),
				      .canonical = spelling_unescape(escaped),
				      .glob = spelling_glob(escaped) };
	query->key = spelling_key(query->canonical);
}

void name_query_release(struct name_query *query)
{
	free(query->text);
	free(query->canonical);
	free(query->glob);
	free(query->key);
}

static bool matches_fortran(const struct name_forms *forms, const char *wanted)
{
	const char *procedure = strstr(forms->base, "_MOD_");
	size_t length = strlen(wanted);
	if (!strcasecmp(forms->plain, wanted) || (procedure && !strcasecmp(procedure + strlen("_MOD_"), wanted)))
		return true;
	return !strncasecmp(forms->base, wanted, length) && text_equal(forms->base + length, "_");
}

bool name_may_match(const struct name *name, const struct name_query *query)
{
	return (name->dialect == DIALECT_FORTRAN ? strcasestr : strstr)(name->raw, query->key);
}

enum match name_match(struct name *name, const struct name_query *query)
{
	bool fortran = name->dialect == DIALECT_FORTRAN;
	if (!name_may_match(name, query))
		return MATCH_NONE;
	struct name_forms *forms = forms_of(name);
	bool has_parameters = strchr(query->canonical, '(') && name_signature(name);
	if (text_equal(name->raw, query->text) || text_equal(forms->base, query->text) ||
	    spelling_names(query->canonical, forms->canonical_plain) ||
	    (forms->alias && spelling_names(query->canonical, forms->alias)) ||
	    (has_parameters && spelling_names(query->canonical, forms->canonical_signature)))
		return MATCH_EXACT;
	if (fortran && matches_fortran(forms, query->text))
		return MATCH_LOOSE;
	if (!query->glob)
		return MATCH_NONE;
	// A mangled name is no match for `*Z*` or `*E`, only for a pattern that is itself mangled.
	bool mangled = text_starts(query->glob, "_Z") || text_starts(query->glob, "_R");
	if (spelling_matches_glob(query->glob, mangled ? forms->base : forms->canonical_plain) ||
	    (forms->alias && spelling_matches_glob(query->glob, forms->alias)) ||
	    (has_parameters && spelling_matches_glob(query->glob, forms->canonical_signature)))
		return MATCH_GLOB;
	return MATCH_NONE;
}

bool name_is_clone(const struct name *name)
{
	const char *suffix = name->raw + base_length(name);
	return strstr(suffix, ".isra") || strstr(suffix, ".constprop") || strstr(suffix, ".part") ||
	       strstr(suffix, ".specialized") || strstr(suffix, ".clone");
}
