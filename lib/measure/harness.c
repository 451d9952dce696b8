#include "measure/harness.h"

#include "arch/convention.h"
#include "base/text.h"
#include "binary/symbols.h"
#include "measure/measure.h"
#include "measure/program.h"
#include "region/body.h"

// The library has no debug information, so members are read by their places. Before each round it makes a text of the
// BenchmarkName, which begins with two std::strings. A State has two counts and then max_iterations.
#define GOOGLE(this)                                                                                                   \
	{                                                                                                              \
		.title = "Google Benchmark", .name = "name:str(words(" this ")[0])",                                   \
		.arguments = "name:str(words(" this ")[4])", .iterations = "state:words(arg0)[2]",                     \
		.context_comes_first = true, .rounds_only_grow = true,                                                 \
		.build_advice =                                                                                        \
			"link it with the shared library, or else neither strip it nor build the library with LTO"     \
	}
// By how many argument registers the address of a result takes.
static const struct harness googles[] = { GOOGLE("arg0"), GOOGLE("arg1") };

static const struct harness *google(void)
{
	struct argument_space space = { 0 };
	arch_pass_result(&space, &(struct passed_type){
					 .size = 32, .alignment = 8, .is_aggregate = true, .is_nontrivial = true });
	return &googles[space.registers > 0];
}

static const struct harness go = {
	.title = "go test -bench",
	.name = "context:str(b.name)",
	.iterations = "context:n",
	.rounds_have_set_up = true,
	.own_benchmark = "Main",
	.rounds_only_grow = true,
	.build_advice = "build it with `go test -c`, without -s or -w, and run it with -test.bench=.",
};

static const struct harness criterion = {
	.title = "criterion",
	.name = "context:str(id.full_id)",
	.iterations = ROUND_LABEL ":self.iters",
	.rounds_have_set_up = true,
	.build_advice = "build it with CARGO_PROFILE_BENCH_DEBUG=true, and run it with --bench",
};

static bool defines(struct binary *program, const char *prefix)
{
	struct symbol *symbols = binary_symbols(program);
	FOR_EACH(symbol, symbols)
		if (text_starts(symbol->name.raw, prefix))
			return true;
	return false;
}

static bool imports(struct binary *program, const char *prefix)
{
	const char **names = binary_imports(program);
	FOR_EACH(name, names)
		if (text_starts(*name, prefix))
			return true;
	return false;
}

const struct harness *harness_of(struct binary *program)
{
	static const char google_state[] = "_ZN9benchmark5State";
	if (program->is_go)
		return binary_symbol_named(program, "testing.(*B).runN") ? &go : NULL;
	if (imports(program, google_state) || defines(program, google_state))
		return google();
	return defines(program, "_ZN9criterion") ? &criterion : NULL;
}

// The loop of a benchmark lies between two calls into the library. A dry run shows which file that is.
static struct error *find_google_rounds(const struct measure_options *options, struct round_probes *probes)
{
	static const char start_name[] = "_ZN9benchmark5State16StartKeepRunningEv",
			  end_name[] = "_ZN9benchmark5State17FinishKeepRunningEv",
			  text_name[] = "_ZNK9benchmark13BenchmarkName3strB5cxx11Ev";
	SCOPED(array_free) char **specs = NULL;
	SCOPED(measurer_destroy) struct measurer *measurer = NULL;
	struct measurement measurement;
	arrput(specs, (char *)start_name);
	struct measure_options trial = *options;
	trial.specs = specs;
	trial.may_lack_regions = true;
	trial.listener = (struct measure_listener){ 0 };
	TRY(measurer_create(&trial, &measurer));
	TRY(measurer_run(measurer, (struct run_request){ .dry = true }, &measurement));
	profile_destroy(measurement.profile);
	struct site_plan **plans = region_set_plans(measurer_regions(measurer));
	FOR_EACH(plan, plans) {
		struct binary *bin = (*plan)->binary;
		const struct symbol *start = binary_symbol_named(bin, start_name),
				    *end = binary_symbol_named(bin, end_name);
		if (!start || !end || !binary_symbol_named(bin, text_name))
			continue;
		arrput(probes->specs, text_format(ROUND_LABEL "=0x%jx-0x%jx%s%s", (uintmax_t)start->span.start,
						  (uintmax_t)end->span.start, (*plan)->is_program ? "" : "@",
						  (*plan)->is_program ? "" : path_base(bin->path)));
		arrput(probes->specs, text_format("state=%s", start_name));
		arrput(probes->specs, text_format("name=%s", text_name));
		return NULL;
	}
	return error_hint(
		error_new("cannot find where Google Benchmark names and starts the rounds of %s", *options->command),
		"use libstdc++; %s", probes->harness->build_advice);
}

// The first call of that function, or NULL.
static const struct insn *call_of(struct binary *program, const struct body *body, const char *callee)
{
	const struct symbol *symbol = binary_symbol_named(program, callee);
	FOR_EACH(insn, body->insns)
		if (symbol && insn->flow == FLOW_CALL && insn->target == symbol->span.start)
			return insn;
	return NULL;
}

// runN begins with a garbage collection, whose cost varies and which often moves the goroutine to another thread. So
// only the part that Go itself times is measured.
static struct error *find_go_rounds(struct binary *program, struct round_probes *probes)
{
	struct body body;
	body_open_at(program, binary_symbol_named(program, "testing.(*B).runN")->span.start, &body);
	const struct insn *start = call_of(program, &body, "testing.(*B).StartTimer");
	const struct insn *stop = call_of(program, &body, "testing.(*B).StopTimer");
	if (start && stop)
		arrput(probes->specs, text_format(ROUND_LABEL "=0x%jx-0x%jx", (uintmax_t)(start->address + start->size),
						  (uintmax_t)stop->address));
	body_release(&body);
	if (!probes->specs)
		return error_hint(error_new("cannot find where %s starts and stops Go's timer", program->path),
				  "name the benchmarks instead, as in -r '*.Benchmark*' --per b.N --by 'str(b.name)'");
	arrput(probes->specs, text_copy("context=testing.(*B).runN"));
	const char *collector = getenv("GOGC");
	if (!collector || !text_equal(collector, "off"))
		probes->warning =
			"garbage collections make the cost of a benchmark that allocates vary by a tenth from "
			"run to run; GOGC=off leaves them out";
	return NULL;
}

static void add_value(struct round_probes *probes, const char *text)
{
	if (text)
		arrput(probes->values, ((struct value_option){ VALUE_SHOW, text }));
}

struct error *round_probes_find(const struct measure_options *options, struct round_probes *out)
{
	const char *program = *options->command;
	SCOPED(free) char *path = NULL;
	SCOPED(binary_close) struct binary *bin = NULL;
	bool is_script = false;
	*out = (struct round_probes){ 0 };
	TRY(program_find(program, &path));
	TRY(program_check(path, &is_script));
	if (!is_script)
		TRY(binary_open(path, path, "", &bin));
	const struct harness *harness = out->harness = bin ? harness_of(bin) : NULL;
	if (!harness)
		return error_hint(error_new("%s is not a suite of Google Benchmark, go test or criterion", program),
				  "give --benchmarks the suite's own executable, with its symbols; for any other "
				  "program, use -r and --per");
	if (harness == google()) {
		TRY(find_google_rounds(options, out));
	} else if (harness == &go) {
		TRY(find_go_rounds(bin, out));
	} else {
		arrput(out->specs, text_copy(ROUND_LABEL "=criterion::bencher::Bencher*::iter*"));
		arrput(out->specs, text_copy("context=criterion::analysis::common"));
	}
	add_value(out, harness->name);
	add_value(out, harness->iterations);
	add_value(out, harness->arguments);
	return NULL;
}

void round_probes_release(struct round_probes *probes)
{
	strings_free(probes->specs);
	arrfree(probes->values);
}
