#include "region/call_sites.h"

#include "arch/arch.h"
#include "base/text.h"
#include "binary/frames.h"
#include "binary/source_frames.h"
#include "binary/symbols.h"

#include <inttypes.h>

#define UNSEEN_FRAMES "..."

struct place {
	struct binary *binary;
	uint64_t address, frames;
};

struct call_sites {
	struct {
		struct place key;
		struct frame_rule rule;
		struct source_frame *frames; // array, or NULL until it is named
	} * places;			     // map
};

struct call_sites *call_sites_create(void)
{
	return NEW(struct call_sites);
}

void call_sites_destroy(struct call_sites *sites)
{
	for (ptrdiff_t i = 0; sites && i < hmlen(sites->places); i++)
		source_frames_free(sites->places[i].frames);
	if (sites)
		hmfree(sites->places);
	free(sites);
}

// Go keeps frame pointers, and is often built without unwind tables.
static struct frame_rule rule_for(struct place place)
{
	struct frame_rule rule =
		place.binary ? binary_frame_rule(place.binary, place.address - 1) : (struct frame_rule){ 0 };
	if (rule.known || !place.binary || !place.binary->is_go)
		return rule;
	return (struct frame_rule){ .known = true,
				    .fp_saved = true,
				    .reg = (uint8_t)arch.dwarf_fp,
				    .offset = 16,
				    .fp_offset = -16,
				    .return_offset = -8 };
}

uint32_t call_sites_number(struct call_sites *sites, struct binary *bin, uint64_t address, unsigned frames,
			   struct frame_rule *rule)
{
	__typeof__(*sites->places) entry = { .key = bin ? (struct place){ bin, address, frames }
							: (struct place){ 0 } };
	ptrdiff_t index = hmgeti(sites->places, entry.key);
	if (index < 0) {
		index = hmlen(sites->places);
		entry.rule = rule_for(entry.key);
		hmputs(sites->places, entry);
	}
	*rule = sites->places[index].rule;
	return (uint32_t)index;
}

static char *name_by_address(struct place place)
{
	struct span function = { .start = place.address };
	binary_function_around(place.binary, place.address - 1, &function);
	return text_format("0x%" PRIx64 "@%s", function.start, basename(place.binary->path));
}

// The outermost first.
static const struct source_frame *frames_of(struct call_sites *sites, size_t number)
{
	struct place place = sites->places[number].key;
	struct source_frame **frames = &sites->places[number].frames;
	if (*frames)
		return *frames;
	if (!place.binary) {
		arrput(*frames, ((struct source_frame){ text_copy("(code without a file)"), NULL }));
		return *frames;
	}
	*frames = binary_source_frames(place.binary, place.address - 1);
	while (*frames && place.frames && arrlenu(*frames) > place.frames) {
		struct source_frame inner = arrpop(*frames);
		free(inner.function);
		free(inner.location);
	}
	FOR_EACH(frame, *frames)
		frame->function = frame->function ? frame->function : name_by_address(place);
	return *frames;
}

const char *call_sites_caller(struct call_sites *sites, uint64_t number)
{
	const struct source_frame *frames = number < hmlenu(sites->places) ? frames_of(sites, number) : NULL;
	return arrlen(frames) ? arrlast(frames).function : NULL;
}

struct stack_entry *call_sites_stack(struct call_sites *sites, const uint32_t *numbers, size_t count)
{
	struct stack_entry *stack = NULL;
	size_t own_count = 0; // What lies beyond only starts the program or the goroutine.
	for (size_t i = 0; i < count; i++) {
		const struct source_frame *frames =
			numbers[i] < hmlenu(sites->places) ? frames_of(sites, numbers[i]) : NULL;
		if (!frames && (!stack || !text_equal(arrlast(stack).function, UNSEEN_FRAMES)))
			arrput(stack, ((struct stack_entry){ text_copy(UNSEEN_FRAMES), NULL }));
		for (size_t j = arrlenu(frames); j--;) {
			if (!own_count && text_equal(frames[j].function, "runtime.goexit"))
				own_count = arrlenu(stack);
			arrput(stack,
			       ((struct stack_entry){ text_copy(frames[j].function), text_copy(frames[j].location) }));
			if (text_equal(frames[j].function, "main") || text_equal(frames[j].function, "main.main"))
				own_count = arrlenu(stack);
		}
	}
	while (own_count && arrlenu(stack) > own_count) {
		struct stack_entry outer = arrpop(stack);
		free(outer.function);
		free(outer.location);
	}
	return stack;
}
