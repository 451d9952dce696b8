#include "count/paths.h"

#include <string.h>

void paths_init(struct path_table *table)
{
	*table = (struct path_table){ .functions = functions_create() };
	arrput(table->facts, (struct path_facts){ 0 });
	arrput(table->digests, ((struct path_digest){ .function = UINT32_MAX }));
	arrput(table->paths, (struct code_path){ 0 });
}

void paths_release(struct path_table *table)
{
	pool_release(&table->piece_memory);
	address_map_clear(&table->pieces);
	functions_destroy(table->functions);
	model_table_release(&table->models);
	arrfree(table->facts);
	arrfree(table->digests);
	arrfree(table->paths);
	hmfree(table->prefixes);
}

// Code that is rewritten has many pieces at one address, so its bytes go into the key.
static uint64_t key_of(const struct code_piece *piece, const uint8_t *bytes)
{
	return 8 * (piece->address + (uintptr_t)piece->binary +
		    (piece->binary ? 0 : stbds_hash_bytes((void *)bytes, piece->size, (uintptr_t)piece->jit)));
}

const struct code_piece *paths_find_piece(struct path_table *table, const struct code_piece *piece,
					  const uint8_t *bytes)
{
	uint64_t key = key_of(piece, bytes), bias = table->caches.line ? piece->bias : 0;
	struct code_piece *first = address_map_get(&table->pieces, key);
	for (const struct code_piece *each = first; each; each = each->next)
		if (each->address == piece->address && each->binary == piece->binary && each->jit == piece->jit &&
		    each->bias == bias && each->followed == piece->followed && each->size == piece->size &&
		    each->is_uncounted == piece->is_uncounted && each->is_stepped == piece->is_stepped &&
		    each->function == piece->function && !memcmp(each->bytes, bytes, piece->size))
			return each;
	struct code_piece *copy =
		pool_allocate(&table->piece_memory, sizeof *copy + piece->size, _Alignof(struct code_piece));
	*copy = *piece;
	memcpy(copy->bytes, bytes, piece->size);
	copy->bias = bias;
	copy->first_instruction = copy->first_path = copy->path_count = 0;
	copy->next = first ? first->next : NULL;
	if (first)
		first->next = copy;
	else
		address_map_add(&table->pieces, key, copy);
	return copy;
}

static uint32_t add_path(struct path_table *table, struct code_path path, const struct insn *insns,
			 enum record_kind kind)
{
	const struct code_piece *piece = path.piece;
	struct path_facts facts = { .function = piece->function, .kind = (uint8_t)kind };
	facts.flags = (piece->is_entry ? PATH_AT_ENTRY : 0) |
		      (functions_list(table->functions)[piece->function].is_stub ? PATH_IN_STUB : 0);
	struct path_digest digest = { .function = facts.flags & PATH_IN_STUB ? UINT32_MAX : facts.function };
	for (size_t i = 0; path.is_counted && !path.are_steps && i < path.path.length; i++)
		digest.work += 1 + ((uint64_t)insn_is_branch(&insns[i]) << 32);
	arrput(table->digests, digest);
	arrput(table->facts, facts);
	arrput(table->paths, path);
	return (uint32_t)arrlen(table->paths) - 1;
}

void paths_add_exits(struct path_table *table, const struct code_piece *piece, const struct insn *insns,
		     const struct fragment_layout *layout)
{
	struct code_piece *own = (struct code_piece *)piece;
	if (own->first_path)
		return;
	own->first_path = add_path(table, (struct code_path){ .piece = piece }, insns, RECORD_PROBE);
	own->path_count = 1 + (uint32_t)layout->exit_count;
	for (const struct fragment_exit *exit = layout->exits; exit < layout->exits + layout->exit_count; exit++)
		add_path(table, (struct code_path){ piece, exit->path, !piece->is_uncounted, false }, insns,
			 exit->kind);
	if (layout->exits->kind == RECORD_REPEAT)
		add_path(table, (struct code_path){ piece, layout->exits->path, true, true }, insns, RECORD_PLAIN);
	if (piece->is_uncounted)
		add_path(table, (struct code_path){ piece, layout->exits->path, true, false }, insns, RECORD_PLAIN);
}

// For the instruction that leads to a stub.
static enum record_kind stub_kind(const struct insn *insn)
{
	return insn->flow == FLOW_CALL ? RECORD_CALL : RECORD_JUMP;
}

uint32_t paths_find(struct path_table *table, const struct code_piece *piece, struct fragment_path path, bool counts)
{
	if (piece->is_uncounted && counts)
		return piece->first_path + piece->path_count;
	for (uint32_t i = piece->first_path + 1; i < piece->first_path + piece->path_count; i++)
		if (table->paths[i].path.length == path.length && table->paths[i].path.taken == path.taken)
			return i;
	uint64_t key = (uintptr_t)piece << 8 | (unsigned)path.length << 1 | path.taken;
	if (hmgeti(table->prefixes, key) < 0) {
		struct insn insns[MAX_FRAGMENT_INSNS];
		piece_decode(piece, 0, path.length, insns);
		uint32_t number =
			add_path(table, (struct code_path){ piece, path, true, false }, insns,
				 piece->stub_at && path.length >= piece->stub_at ? stub_kind(&insns[piece->stub_at - 1])
										 : RECORD_PLAIN);
		hmput(table->prefixes, key, number);
	}
	return hmget(table->prefixes, key);
}

void piece_decode(const struct code_piece *piece, uint64_t bias, size_t count, struct insn *insns)
{
	for (size_t i = 0, at = 0; i < count; at += insns[i++].size)
		arch_decode(piece->bytes + at, piece->size - at,
			    i ? insn_successor(&insns[i - 1], piece->followed >> (i - 1) & 1) : piece->address + bias,
			    &insns[i]);
}

struct insn path_site(const struct code_path *path)
{
	struct insn insns[MAX_FRAGMENT_INSNS];
	size_t stub_at = path->piece->stub_at,
	       count = stub_at && stub_at < path->path.length ? stub_at : path->path.length;
	piece_decode(path->piece, 0, count, insns);
	return insns[count - 1];
}
