#include "count/sparse_counts.h"

#include <string.h>

void sparse_counts_reserve(struct sparse_counts *counts, size_t count)
{
	size_t wanted = (count + CHUNK_COUNTS - 1) / CHUNK_COUNTS, known = arrlenu(counts->chunks);
	if (wanted <= known)
		return;
	memset(arraddnptr(counts->chunks, wanted - known), 0, (wanted - known) * sizeof *counts->chunks);
	counts->size += (wanted - known) * sizeof *counts->chunks;
}

uint64_t *sparse_counts_at(struct sparse_counts *counts, uint32_t index)
{
	sparse_counts_reserve(counts, (size_t)index + 1);
	uint64_t **chunk = &counts->chunks[index / CHUNK_COUNTS];
	if (!*chunk) {
		*chunk = allocate(CHUNK_COUNTS, sizeof **chunk);
		counts->size += CHUNK_COUNTS * sizeof **chunk;
	}
	return &(*chunk)[index % CHUNK_COUNTS];
}

void sparse_counts_add(struct sparse_counts *into, const struct sparse_counts *from)
{
	for (uint32_t chunk = 0; chunk < arrlenu(from->chunks); chunk++) {
		uint64_t *sums = from->chunks[chunk] ? sparse_counts_at(into, chunk * CHUNK_COUNTS) : NULL;
		for (size_t i = 0; sums && i < CHUNK_COUNTS; i++)
			sums[i] += from->chunks[chunk][i];
	}
}

void sparse_counts_release(struct sparse_counts *counts)
{
	FOR_EACH(chunk, counts->chunks)
		free(*chunk);
	arrfree(counts->chunks);
	counts->size = 0;
}

uint32_t sparse_counts_next(const struct sparse_counts *counts, uint32_t index)
{
	while (index / CHUNK_COUNTS < arrlenu(counts->chunks)) {
		const uint64_t *chunk = counts->chunks[index / CHUNK_COUNTS];
		if (chunk && chunk[index % CHUNK_COUNTS])
			return index;
		index += chunk ? 1 : CHUNK_COUNTS - index % CHUNK_COUNTS;
	}
	return UINT32_MAX;
}
