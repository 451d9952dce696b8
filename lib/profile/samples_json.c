#include "profile/samples_json.h"

#include "base/text.h"
#include "profile/fields.h"
#include "profile/json_input.h"
#include "profile/json_output.h"

static const struct field sample_fields[] = {
	{ "method", offsetof(struct samples, method), FIELD_TEXT, false },
	{ "frequency", offsetof(struct samples, frequency), FIELD_NUMBER, false },
	{ "count", offsetof(struct samples, count), FIELD_NUMBER, false },
	{ "lost", offsetof(struct samples, lost), FIELD_NUMBER, false },
	{ "cut_short", offsetof(struct samples, cut_short), FIELD_NUMBER, false },
	{ "brief_threads", offsetof(struct samples, brief_threads), FIELD_NUMBER, false },
	{ "brief_time", offsetof(struct samples, brief_time), FIELD_NUMBER, false },
	{ "over", offsetof(struct samples, over), FIELD_NUMBER, true },
	{ "calls", offsetof(struct samples, calls), FIELD_NUMBER, true },
	{ "slow_calls", offsetof(struct samples, slow_calls), FIELD_NUMBER, true },
	{ "in_kernel", offsetof(struct samples, in_kernel), FIELD_FLAG, true },
	{ "regions", offsetof(struct samples, regions), FIELD_TEXTS, true },
	{ 0 },
};

static const struct field function_fields[] = {
	{ "name", offsetof(struct sampled_function, name), FIELD_TEXT, false },
	{ "file", offsetof(struct sampled_function, file), FIELD_TEXT, false },
	{ "self", offsetof(struct sampled_function, self), FIELD_NUMBER, false },
	{ "total", offsetof(struct sampled_function, total), FIELD_NUMBER, false },
	{ "no_spec", offsetof(struct sampled_function, is_no_spec), FIELD_FLAG, true },
	{ 0 },
};

json_t *samples_to_json(const struct samples *samples)
{
	json_t *object = json_from_fields(json_object(), sample_fields, samples), *functions = json_array(),
	       *stacks = json_array();
	FOR_EACH(function, samples->functions)
		json_array_append_new(functions, json_from_fields(json_object(), function_fields, function));
	FOR_EACH(stack, samples->stacks) {
		json_t *frames = json_array();
		FOR_EACH(frame, stack->frames)
			json_array_append_new(frames, json_integer(*frame));
		json_array_append_new(stacks,
				      json_pack("{soso}", "frames", frames, "count", json_from_number(stack->count)));
	}
	json_object_set_new(object, "functions", functions);
	json_object_set_new(object, "stacks", stacks);
	return object;
}

static struct error *read_stack(struct samples *samples, const json_t *object)
{
	const json_t *frames = json_object_get(object, "frames");
	double count = json_number_at(object, "count");
	size_t number = arrlenu(samples->stacks) + 1;
	if (!json_array_size(frames) || !(count > 0 && count < 0x1p64))
		return error_new("stack %zu lacks its \"frames\" or a \"count\" above 0", number);
	arrput(samples->stacks, ((struct sampled_stack){ .count = count }));
	FOR_JSON_ITEMS(frame, frames) {
		double index = json_to_number(frame);
		if (!(index >= 0 && index < (double)arrlen(samples->functions)) || index != floor(index))
			return error_new("stack %zu has a frame that is not the index of a function", number);
		arrput(arrlast(samples->stacks).frames, (uint32_t)index);
	}
	return NULL;
}

static struct error *read_samples(struct samples *samples, const json_t *object)
{
	const json_t *functions = json_object_get(object, "functions"), *stacks = json_object_get(object, "stacks");
	TRY(fields_read(object, sample_fields, samples));
	if (!samples->method || !json_is_array(functions) || !json_is_array(stacks))
		return error_new("\"method\", or the list of \"functions\" or \"stacks\", is missing");
	FOR_JSON_ITEMS(function, functions) {
		arrput(samples->functions, (struct sampled_function){ 0 });
		TRY(fields_read(function, function_fields, &arrlast(samples->functions)));
		if (!arrlast(samples->functions).name)
			return error_new("function %zu has no \"name\"", arrlenu(samples->functions));
	}
	FOR_JSON_ITEMS(stack, stacks)
		TRY(read_stack(samples, stack));
	samples_settle(samples);
	return NULL;
}

struct error *samples_read(struct profile *profile, const json_t *object)
{
	if (json_is_absent(object))
		return NULL;
	profile->samples = NEW(struct samples);
	*profile->samples = (struct samples){ .frequency = NAN, .over = NAN, .calls = NAN, .slow_calls = NAN };
	struct error *err = read_samples(profile->samples, object);
	return err ? error_context(err, "\"samples\"") : NULL;
}
