// Where glibc keeps its pointer guard, and whether it rotates, depend on the release and the CPU. A wrong guess gives
// 64 random bits, so the right one is that which leads to code.
#include "tracee/jump_buffers.h"

#include "base/text.h"
#include "binary/symbols.h"
#include "trace/memory.h"

static bool try_guard(struct address_space *space, struct pointer_guard guard, uint64_t saved)
{
	size_t available;
	uint64_t target = pointer_demangle(guard, saved);
	const struct loaded *loaded = space_module_at(space, target);
	if (!loaded || !binary_code(loaded->module.binary, target - loaded->module.bias, &available))
		return false;
	space->pointer_guard = guard;
	return true;
}

static bool try_secret_at(struct thread *thread, uint64_t address, uint64_t saved)
{
	uint64_t secret;
	return address && task_read(thread->task, address, &secret, sizeof secret) &&
	       (try_guard(thread->space, (struct pointer_guard){ secret, true }, saved) ||
		try_guard(thread->space, (struct pointer_guard){ secret, false }, saved));
}

// The loader has the variable, unless the program is static.
static bool try_variables(struct thread *thread, uint64_t saved)
{
	static const char *const names[] = { "__pointer_chk_guard", "__pointer_chk_guard_local" };
	FOR_EACH(loaded, thread->space->modules) {
		struct binary *bin = loaded->module.binary;
		if (!loaded->module.is_executable && !(bin->soname && text_starts(bin->soname, "ld-")))
			continue;
		for (size_t i = 0; i < COUNT_OF(names); i++) {
			uint64_t size, address = binary_variable(bin, names[i], &size);
			if (address && try_secret_at(thread, address + loaded->module.bias, saved))
				return true;
		}
	}
	return false;
}

// The secret comes from the second half of AT_RANDOM, which may have been overwritten since.
bool pointer_guard_find(struct thread *thread, uint64_t saved)
{
	return try_guard(thread->space, thread->space->pointer_guard, saved) ||
	       try_guard(thread->space, (struct pointer_guard){ 0 }, saved) ||
	       try_secret_at(thread, arch_pointer_guard_address(task_regs(thread->task)), saved) ||
	       try_secret_at(thread, task_random_bytes(thread->task) + sizeof saved, saved) ||
	       try_variables(thread, saved);
}

uint64_t jump_buffer_target(struct thread *thread, uint64_t buffer)
{
	uint64_t saved;
	if (!task_read(thread->task, buffer + JMP_BUF_PC_OFFSET, &saved, sizeof saved) ||
	    !pointer_guard_find(thread, saved))
		return 0;
	return pointer_demangle(thread->space->pointer_guard, saved);
}
