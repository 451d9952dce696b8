#include "probe/hook_sites.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/symbols.h"

enum { MAX_SCANNED_PROGRAM = 8 << 20 };

static const struct {
	const char *name;
	enum hook hook;
} hooked_functions[] = {
	{ "_dl_debug_state", HOOK_LOADER },
	{ "_Unwind_SetIP", HOOK_SET_LANDING },
	{ "_Unwind_ForcedUnwind", HOOK_FORCED_UNWIND },
	{ "longjmp", HOOK_LONGJMP },
	{ "_longjmp", HOOK_LONGJMP },
	{ "siglongjmp", HOOK_LONGJMP },
	{ "__longjmp_chk", HOOK_LONGJMP },
	{ "__libc_siglongjmp", HOOK_LONGJMP },
	{ "__cxa_begin_catch", HOOK_CATCH },
	{ "setcontext", HOOK_SETCONTEXT },
	{ "makecontext", HOOK_MAKECONTEXT },
	{ "swapcontext", HOOK_SWAPCONTEXT },
	{ "mmap", HOOK_MMAP },
	{ "_ZN6__lsan11DoLeakCheckEv", HOOK_LEAK_CHECK },
	{ "_ZN6__lsan22DoRecoverableLeakCheckEv", HOOK_LEAK_CHECK },
};

bool binary_has_sanitizer(struct binary *bin)
{
	const char **imports = binary_imports(bin);
	FOR_EACH(name, imports)
		if (text_equal(*name, "__asan_init") || text_equal(*name, "__lsan_init"))
			return true;
	return binary_symbol_named(bin, "__lsan_do_leak_check");
}

// Other libraries leave system calls to these, and reading all their code would slow every start.
static bool may_make_signal_syscalls(const struct module *module)
{
	static const char *const runtimes[] = { "libc.",   "libc-",   "ld-",	 "libpthread",
						"libasan", "libtsan", "liblsan", "libclang_rt" };
	const struct binary *bin = module->binary;
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (text_starts(path_base(bin->path), runtimes[i]))
			return true;
	return bin->is_go || (module->is_executable &&
			      (!bin->interpreter || bin->image.end - bin->image.start <= MAX_SCANNED_PROGRAM));
}

static void find_syscalls(const struct binary *bin, bool with_protection, struct hook_site **hooks)
{
	SCOPED(array_free) uint64_t *found = NULL;
	FOR_EACH(segment, bin->segments) {
		size_t size;
		const uint8_t *code = binary_code(bin, segment->span.start, &size);
		if (code)
			arch_find_syscalls(code, size, segment->span.start, with_protection, &found);
	}
	FOR_EACH(address, found)
		arrput(*hooks, ((struct hook_site){ *address, HOOK_SYSCALL }));
}

// The runtime's __rust_panic_cleanup, which newer compilers mangle. Link-time optimisation inlines it into its one
// caller, which is std::panicking::try::cleanup or std::panicking::catch_unwind::cleanup.
static bool catches_rust_panic(const char *raw)
{
	if (*raw != '_' || !strstr(raw, "cleanup"))
		return false;
	return strstr(raw, "__rust_panic_cleanup") || strstr(raw, "3std9panicking3try7cleanup") ||
	       strstr(raw, "3std9panicking12catch_unwind7cleanup");
}

// glibc's loader announces what it maps, and a whole run needs files only to name what it has translated.
static bool is_wanted(const struct tracee *tracee, const struct binary *bin, enum hook hook)
{
	bool is_loader = bin->soname && text_starts(bin->soname, "ld-linux");
	return hook != HOOK_MMAP || (!is_loader && (!tracee->whole_run || tracee->options.plan->list->translates));
}

static struct hook_site *find_hooks(struct tracee *tracee, const struct module *module)
{
	struct hook_site *hooks = NULL;
	unsigned found = 0;
	size_t lengths[COUNT_OF(hooked_functions)];
	for (size_t i = 0; i < COUNT_OF(lengths); i++)
		lengths[i] = strlen(hooked_functions[i].name);
	struct symbol *symbols = binary_symbols(module->binary);
	FOR_EACH(symbol, symbols) {
		const char *name = symbol->name.raw;
		size_t length = strnlen(name, UINT8_MAX);
		if (catches_rust_panic(name))
			arrput(hooks, ((struct hook_site){ symbol->span.start, HOOK_CATCH }));
		for (size_t i = 0; i < COUNT_OF(hooked_functions); i++) {
			if (length != lengths[i] || !text_equal(name, hooked_functions[i].name) ||
			    !is_wanted(tracee, module->binary, hooked_functions[i].hook))
				continue;
			arrput(hooks, ((struct hook_site){ symbol->span.start, hooked_functions[i].hook }));
			found |= hooked_functions[i].hook;
		}
	}
	if (!(found & HOOK_LEAK_CHECK) && binary_symbol_named(module->binary, "__lsan_do_leak_check"))
		tracee_problem(tracee, "LeakSanitizer cannot run in a traced program; set ASAN_OPTIONS=detect_leaks=0 "
				       "(or LSAN_OPTIONS)");
	if (may_make_signal_syscalls(module))
		find_syscalls(module->binary, tracee->options.plan->list->translates, &hooks);
	return hooks;
}

const struct hook_site *hooks_of(struct tracee *tracee, const struct loaded *loaded)
{
	const struct binary *bin = loaded->module.binary;
	if (hmgeti(tracee->hooks, bin) < 0) {
		struct hook_site *hooks = find_hooks(tracee, &loaded->module);
		hmput(tracee->hooks, bin, hooks);
	}
	return hmget(tracee->hooks, bin);
}
