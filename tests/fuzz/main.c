#include "fuzz.h"

static const struct target {
	const char *name;
	void (*run)(const uint8_t *data, size_t size);
	size_t (*mutate)(uint8_t *data, size_t size, size_t room, unsigned short seed[3]);
} targets[] = {
	{ "specs", fuzz_specs, NULL },	       { "values", fuzz_values, NULL },
	{ "events", fuzz_events, NULL },       { "metrics", fuzz_metrics, NULL },
	{ "limits", fuzz_limits, NULL },       { "profiles", fuzz_profiles, mutate_json },
	{ "gopclntab", fuzz_gopclntab, NULL }, { "instructions", fuzz_instructions, NULL },
	{ "elf", fuzz_elf, mutate_elf },
};
static const struct target *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("FUZZ_TARGET");
	(void)argc, (void)argv;
	unsetenv("DEBUGINFOD_URLS"); // No server is to be asked about made-up files.
	for (size_t i = 0; name && i < COUNT_OF(targets); i++)
		if (text_equal(name, targets[i].name))
			chosen = &targets[i];
	if (chosen)
		return 0;
	fputs("set FUZZ_TARGET to one of:", stderr);
	for (size_t i = 0; i < COUNT_OF(targets); i++)
		fprintf(stderr, " %s", targets[i].name);
	fputc('\n', stderr);
	exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	chosen->run(data, size);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	unsigned short state[3] = { 0, (unsigned short)seed, (unsigned short)(seed >> 16) };
	return chosen->mutate ? chosen->mutate(data, size, room, state) : LLVMFuzzerMutate(data, size, room);
}

bool refused(struct error *err)
{
	REQUIRE(!err || *err->message);
	return failed(err);
}

const char *take_line(char **text)
{
	char *line = *text, *end = strchrnul(line, '\n');
	*text = end + (*end != '\0');
	*end = '\0';
	return line;
}
