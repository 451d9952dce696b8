// What the account needs of the thread where calls have details: its registers, its memory and its callers.
#pragma once

#include "patch/runtime/block.h"

// For a thread's first crossing.
void site_state_start(struct runtime_block *block);

HOT_PATH void site_state_set(struct runtime_block *block, const struct runtime_site *site)
{
	struct site_state *state = &block->account.site;
	if (LIKELY(!block->account.details_at))
		return;
	block->site = site;
	arch_complete_general_registers(&block->frame, site->spill);
	state->source.address = site->address;
	state->code = &site->value_code;
	if (site->is_entry)
		state->source.return_address = arch_frame_return_address(&block->frame);
}
