#include "count/block_counts.h"

#include "count/listing.h"

struct block_counts *block_counts_create(bool omits_blocks)
{
	struct block_counts *block_counts = NEW(struct block_counts);
	block_counts->omits_blocks = omits_blocks;
	paths_init(&block_counts->paths);
	recent_counts_init(&block_counts->recent, &block_counts->paths);
	return block_counts;
}

void block_counts_destroy(struct block_counts *block_counts)
{
	if (!block_counts)
		return;
	listing_destroy(block_counts->listing);
	recent_counts_release(&block_counts->recent);
	FOR_EACH(counts, block_counts->regions)
		sparse_counts_release(counts);
	FOR_EACH(costs, block_counts->costs)
		sparse_counts_release(costs);
	arrfree(block_counts->costs);
	FOR_EACH(graph, block_counts->graphs)
		call_graph_release(graph);
	FOR_EACH(jit, block_counts->jits)
		jit_code_destroy(*jit);
	arrfree(block_counts->regions);
	arrfree(block_counts->graphs);
	arrfree(block_counts->jits);
	paths_release(&block_counts->paths);
	free(block_counts);
}

struct jit_code *block_counts_add_process(struct block_counts *block_counts, pid_t pid)
{
	arrput(block_counts->jits, jit_code_create(pid));
	return arrlast(block_counts->jits);
}

static void add_to_region(struct block_counts *block_counts, uint32_t region, const struct region_set_counts *counts)
{
	while (arrlenu(block_counts->regions) <= region) {
		arrput(block_counts->regions, (struct sparse_counts){ 0 });
		arrput(block_counts->costs, (struct sparse_counts){ 0 });
	}
	sparse_counts_add(&block_counts->costs[region], &counts->costs);
	sparse_counts_add(&block_counts->regions[region], &counts->paths);
}

void block_counts_take_recent(struct block_counts *block_counts)
{
	struct recent_counts *recent = &block_counts->recent;
	recent_counts_empty_digests(recent);
	call_graphs_add_tree(&block_counts->graphs, &recent->tree);
	for (size_t set = 0; set < arrlenu(recent->sets); set++)
		FOR_EACH(region, recent->sets[set])
			add_to_region(block_counts, *region, &recent->counts[set]);
	recent_counts_renew(recent);
}

struct region_listing {
	struct listing *listing;
	struct region_result *result;
};

static uint32_t index_of(void *context, uint32_t function)
{
	struct region_listing *shown = context;
	return listing_index_of(shown->listing, function, &shown->result->functions);
}

void block_counts_result(struct block_counts *block_counts, uint32_t region, struct region_result *result,
			 struct binary ***binaries)
{
	if (!block_counts->listing) {
		block_counts_take_recent(block_counts);
		// Simulated costs, and the names of generated code, are found by instruction.
		bool has_blocks = !block_counts->omits_blocks || block_counts->paths.caches.line || block_counts->jits;
		block_counts->listing = listing_create(&block_counts->paths, block_counts->regions, has_blocks);
	}
	if (region >= arrlenu(block_counts->regions))
		return;
	struct region_listing shown = { block_counts->listing, result };
	result->functions = listing_functions(block_counts->listing, &block_counts->regions[region],
					      &block_counts->costs[region], binaries);
	call_graph_add_stubs(call_graph_of(&block_counts->graphs, region), &block_counts->paths,
			     &block_counts->regions[region]);
	call_graph_result(&block_counts->graphs[region], &block_counts->paths,
			  (struct function_indexes){ index_of, &shown }, result);
}
