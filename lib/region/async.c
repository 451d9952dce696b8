#include "region/async.h"

#include "base/text.h"
#include "binary/futures.h"
#include "region/body.h"

struct owner {
	const char *key; // Its plain name.
	const char *closure;
	enum future kind;
};

static bool calls_others(struct binary *bin, const struct candidate *candidate)
{
	struct body body;
	bool calls = false;
	if (!candidate->symbol)
		return false;
	body_open_at(bin, candidate->symbol->span.start, &body);
	for (size_t i = 0; i < arrlenu(body.insns) && !calls; i++)
		calls = body.insns[i].flow == FLOW_CALL || body.insns[i].flow == FLOW_INDIRECT_CALL ||
			(!body.insns[i].padding && body_escapes(&body, i));
	body_release(&body);
	return calls;
}

static struct owner *owner_of(struct owner *owners, const struct candidate *candidate)
{
	return owners ? shgetp_null(owners, (char *)name_plain(candidate->name)) : NULL;
}

static struct owner *find_owners(struct binary *bin, struct candidate *candidates)
{
	struct owner *owners = NULL;
	FOR_EACH(candidate, candidates) {
		if (!candidate->is_closure)
			continue;
		struct symbol *symbol = candidate->symbol;
		struct name *closure = symbol ? &symbol->name : &candidate->inlined->name;
		enum future kind = binary_future_kind(bin, closure, symbol ? symbol->span : (struct span){ 0 });
		if (kind)
			shputs(owners, ((struct owner){ name_plain(candidate->name), name_plain(closure), kind }));
		else
			candidate->match = MATCH_NONE;
	}
	return owners;
}

void candidates_choose_async(struct binary *bin, struct candidate *candidates)
{
	struct owner *owners = find_owners(bin, candidates), *owner;
	// An async fn only stores its arguments in the future. A function that does more has an async block.
	FOR_EACH(candidate, candidates)
		if (!candidate->is_closure && (owner = owner_of(owners, candidate)) && owner->kind == FUTURE_EITHER &&
		    calls_others(bin, candidate))
			owner->kind = FUTURE_BLOCK;
	FOR_EACH(candidate, candidates) {
		if (!(owner = owner_of(owners, candidate)))
			continue;
		if (candidate->is_closure == (owner->kind == FUTURE_BLOCK))
			candidate->match = MATCH_NONE;
		else if (!candidate->is_closure)
			candidate->async_block = owner->closure;
	}
	shfree(owners);
}

void candidate_note_async(const struct candidate *candidate, char ***notes)
{
	if (candidate->is_closure)
		strings_add_once(
			notes,
			"is an async fn: each poll of its future is a call, and the waits between polls are left out");
	if (candidate->async_block) {
		SCOPED(free)
		char *note = text_format(
			"has an async block, which counts only if it is polled during the call; -r '%s' measures it",
			candidate->async_block);
		strings_add_once(notes, note);
	}
}
