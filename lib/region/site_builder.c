#include "region/site_builder.h"

#include "base/text.h"
#include "region/value_sites.h"

uint32_t builder_scope(struct site_builder builder, enum scope_kind kind, uint64_t first, uint64_t second)
{
	__typeof__(*builder.set->scopes) entry = { { builder.plan->binary, kind, first, second } };
	hmputs(builder.set->scopes, entry);
	return (uint32_t)hmgeti(builder.set->scopes, entry.key);
}

static bool comes_before(const struct action *a, const struct action *b)
{
	if (a->kind != b->kind)
		return a->kind < b->kind;
	return a->depth != b->depth ? a->depth < b->depth : a->scope < b->scope;
}

uint64_t site_address(const struct binary *bin, uint64_t address)
{
	size_t after = 0, before = 0;
	const uint8_t *code = binary_code(bin, address, &after);
	FOR_EACH(segment, bin->segments)
		before = span_holds(segment->span, address) ? address - segment->span.start : before;
	return code ? address + (uint64_t)(int64_t)arch_site_shift(code, before, after) : address;
}

struct site *builder_add(struct site_builder builder, uint64_t wanted, struct frame_rule frame, struct action action)
{
	uint64_t address = action.kind == ACTION_ENTER || action.kind == ACTION_RETURN
				   ? GREATER(wanted, site_address(builder.plan->binary, wanted))
				   : site_address(builder.plan->binary, wanted);
	action.approximate |= address < wanted;
	struct site *site = hmget(builder.plan->sites, address);
	if (!site) {
		site = NEW(struct site);
		site->address = address;
		hmput(builder.plan->sites, address, site);
	}
	site->follows_pad |= address > wanted;
	if (!site->frame.known)
		site->frame = frame;
	action.region = action.kind == ACTION_RETURN ? 0 : builder.region;
	FOR_EACH(other, site->actions)
		if (other->kind == action.kind && other->region == action.region &&
		    (other->scope == action.scope || action.kind == ACTION_RETURN))
			return site;
	if (builder.set->values && (action.kind == ACTION_ENTER || action.kind == ACTION_OPEN)) {
		builder.opening.binary = builder.plan->binary;
		builder.opening.address = wanted;
		builder.opening.site = address;
		FOR_EACH(plan, builder.set->plans)
			builder.opening.program = (*plan)->is_program ? (*plan)->binary : builder.opening.program;
		action.values = value_site_add(builder.set, builder.region, &builder.opening, site);
	}
	size_t at = arrlenu(site->actions);
	if (at)
		arrput(builder.plan->changed, site);
	arrput(site->actions, action);
	for (; at && comes_before(&action, &site->actions[at - 1]); at--)
		site->actions[at] = site->actions[at - 1];
	site->actions[at] = action;
	return site;
}

void builder_note_location(struct site_builder builder, uint64_t address)
{
	struct region *region = &builder.set->regions[builder.region];
	struct row row;
	strings_add_once(&region->files, builder.plan->binary->path);
	if (!region->location && address && binary_function_place(builder.plan->binary, address, &row))
		region->location = text_format("%s:%d", path_base(row.file), row.line);
}

bool sites_for_returns(struct site_builder builder, const struct body *body, const bool *marked)
{
	bool awaits_return = !body->decoded_whole;
	FOR_EACH_FLAG(i, body, marked)
		awaits_return |= body_escapes(body, i);
	FOR_EACH_FLAG(i, body, marked)
		if (!awaits_return && body->insns[i].flow == FLOW_RETURN)
			builder_add(builder, body->insns[i].address, frame_rule_at_entry(),
				    (struct action){ .kind = ACTION_RETURN,
						     .scope = builder_scope(builder, SCOPE_BODY, body->entry, 0) });
	return awaits_return;
}
