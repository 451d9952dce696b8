// Defines a structure that values.c only declares.
struct opaque {
	long pad;
	const char *name;
};

struct opaque *make_opaque(const char *name);
__attribute__((used)) volatile int far_counter = 77;

struct opaque *make_opaque(const char *name)
{
	static struct opaque made;
	made.name = name;
	return &made;
}
