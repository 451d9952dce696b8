#include "count/simulation.h"

const struct path_model *simulation_model(struct path_table *table, uint32_t path)
{
	if (path < arrlenu(table->models.by_path) && table->models.by_path[path])
		return table->models.by_path[path];
	const struct code_path *taken = &table->paths[path];
	struct code_piece *piece = (struct code_piece *)taken->piece;
	struct insn insns[MAX_FRAGMENT_INSNS];
	if (!piece->first_instruction) {
		piece->first_instruction = table->models.instruction_count + 1;
		table->models.instruction_count += piece->count;
	}
	piece_decode(piece, piece->bias, taken->path.length, insns);
	struct path_source source = { .insns = insns,
				      .length = taken->path.length,
				      .taken = path_taken(taken),
				      .has_record = !piece->is_stepped || piece->is_uncounted,
				      .is_left_out = !taken->is_counted,
				      .first_instruction = piece->first_instruction };
	while (arrlenu(table->models.by_path) <= path)
		arrput(table->models.by_path, NULL);
	return table->models.by_path[path] = path_model_create(&source, &table->caches, &table->models);
}
