#include "tracee/address_space.h"

#include "tracee/engine.h"

struct address_space *space_create(struct tracee *tracee)
{
	struct address_space *space = NEW(struct address_space);
	*space = (struct address_space){ .tracee = tracee, .releasing = tracee->releasing };
	ENGINE_TELL(tracee, create_space, space, NULL);
	return space;
}

struct address_space *space_fork(const struct address_space *parent)
{
	struct address_space *space = NEW(struct address_space);
	*space = *parent;
	space->threads = NULL;
	space->resumptions = NULL;
	space->breakpoints = NULL;
	space->breakpoints_by_address = (struct address_map){ 0 };
	space->modules = COPY_OF(parent->modules);
	space->stacks = COPY_OF(parent->stacks);
	space->arenas = COPY_OF(parent->arenas);
	FOR_EACH(arena, space->arenas)
		arena->owners = COPY_OF(arena->owners);
	address_map_reserve(&space->breakpoints_by_address, arrlenu(parent->breakpoints));
	FOR_EACH(breakpoint, parent->breakpoints) {
		struct breakpoint *copy = NEW(struct breakpoint);
		*copy = **breakpoint;
		copy->expected = 0;
		space_add_breakpoint(space, copy);
	}
	ENGINE_TELL(space->tracee, create_space, space, parent);
	return space;
}

void space_destroy(struct address_space *space)
{
	FOR_EACH(breakpoint, space->breakpoints)
		free(*breakpoint);
	arrfree(space->breakpoints);
	address_map_clear(&space->breakpoints_by_address);
	FOR_EACH(arena, space->arenas)
		arrfree(arena->owners);
	arrfree(space->arenas);
	ENGINE_TELL(space->tracee, destroy_space, space);
	arrfree(space->threads);
	arrfree(space->modules);
	arrfree(space->stacks);
	arrfree(space->resumptions);
	free(space);
}

struct loaded *space_module_at(const struct address_space *space, uint64_t address)
{
	// From the end, as the vDSO may lie within the span of a module before it.
	for (size_t i = arrlenu(space->modules); i--;)
		if (span_holds(space->modules[i].module.span, address))
			return &space->modules[i];
	return NULL;
}

void space_add_breakpoint(struct address_space *space, struct breakpoint *breakpoint)
{
	arrput(space->breakpoints, breakpoint);
	address_map_add(&space->breakpoints_by_address, breakpoint->insn.address, breakpoint);
}

bool space_moves_code(const struct address_space *space)
{
	return space->tracee->engine->moves_code;
}
