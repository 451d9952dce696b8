// Hands libdw the debug sections of a file in a form that it reads. libelf unpacks zstd only if it was built to, and
// libdw passes over a section that it cannot unpack as if it were absent. It opens a part of a section only as a
// whole section of another file, so the image is such a file, in memory.
#pragma once

#include "base/error.h"
#include "binary/cursor.h"

#include <elfutils/libdw.h>

struct dwarf_image;

// Copies the debug sections whose names end in `suffix`, unpacked. It can then be opened `most_views` times.
MUST_CHECK struct error *dwarf_image_create(Elf *elf, const char *suffix, size_t most_views, struct dwarf_image **out);
void dwarf_image_destroy(struct dwarf_image *image); // Accepts NULL.
// The bytes of a section. There are none if it is absent.
struct cursor dwarf_image_section(const struct dwarf_image *image, const char *name);

struct section_part {
	const char *name;
	struct cursor bytes; // Within dwarf_image_section's.
};
// Opens the array of `parts` as if they were whole sections, or all sections if it is NULL. *out dies with the image.
MUST_CHECK struct error *dwarf_image_open(struct dwarf_image *image, const struct section_part *parts, Dwarf **out);

// The DWARF of a whole file, read in place if libdw can do that.
struct dwarf_file {
	Dwarf *dwarf;
	struct dwarf_image *image; // Or NULL.
};
// `elf` must outlive it. It is to be closed after a failure too.
MUST_CHECK struct error *dwarf_file_open(Elf *elf, struct dwarf_file *out);
void dwarf_file_close(struct dwarf_file *file);

// The unpacked bytes of a section that libdw has opened. There are none if it is absent.
struct cursor dwarf_section(Dwarf *dwarf, const char *name);
// libdw's reason for the call that has just failed.
const char *dwarf_reason(void);
