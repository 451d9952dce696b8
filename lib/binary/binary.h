// One ELF file. Knows nothing about processes: its addresses are link-time ones, as objdump prints them.
// Whatever lib/binary returns by pointer is borrowed from the binary, unless the declaration says otherwise.
#pragma once

#include "base/containers.h"
#include "base/error.h"
#include "binary/span.h"

#include <elfutils/libdw.h>
#include <gelf.h>

struct segment {
	struct span span; // The part that has bytes in the file.
	uint64_t offset;
	bool executable, writable;
};

struct binary {
	char *path;
	char *root; // The folder that `path` is relative to for the process that loaded it, or "".
	char *soname, *interpreter, *build_id; // Each may be NULL.
	struct span image;
	struct segment *segments; // array
	uint64_t entry;
	bool is_go;
	bool has_text_relocations;
	bool wants_debug_files;	  // Set by binary_use_debug_files.
	bool wants_debug_symbols; // By that, or by binary_use_debug_symbols.

	// Private to lib/binary. The tables are built on first use.
	int fd;
	Elf *elf;
	const uint8_t *bytes;
	size_t size;
	void *owned_bytes;
	Elf_Data *dynamic, *dynamic_strings; // Or NULL.
	struct span frame_index;	     // .eh_frame_hdr, or empty.
	Elf_Data *dynamic_symbols;
	struct debug_files *debug;
	struct symbol_table *symbols;
	struct cold_table *cold_parts;
	struct frame_table *frames;
	struct unit_table *units;
	struct inline_table *inlines;
	struct scope_table *scopes;
	struct definition_table *definitions;
	struct future_table *futures;
	struct jump_index *jumps;
	void (**releases)(struct binary *bin); // array: for each table that has been built, what frees it
};

// Opens `source`, which the user knows as `path`. The error's kind tells a file that cannot run from one that
// perforate cannot measure.
MUST_CHECK struct error *binary_open(const char *source, const char *path, const char *root, struct binary **out);
// Takes over `bytes`.
MUST_CHECK struct error *binary_from_memory(const char *path, void *bytes, size_t size, struct binary **out);
void binary_close(struct binary *bin); // Accepts NULL.
DEFINE_SCOPED(binary_close, struct binary *)

// From now on, symbols and DWARF may come from separate files. Earlier symbols and inlined functions die.
void binary_use_debug_files(struct binary *bin);
// The same for symbols alone, which spares unpacking the DWARF.
void binary_use_debug_symbols(struct binary *bin);

// The bytes from `address` to the end of its segment, or NULL.
const uint8_t *binary_bytes(const struct binary *bin, uint64_t address, size_t *available);
// The same, for executable segments only.
const uint8_t *binary_code(const struct binary *bin, uint64_t address, size_t *available);
// The entries in the `size` bytes at `address`, or as many as its segment has. NULL if there is none.
Elf_Data *binary_table(const struct binary *bin, uint64_t address, uint64_t size, Elf_Type type);

// Whether `name` is this file's path, its last components, its soname, or one of them less a version. It may
// be a glob, whose wildcards match no slash.
bool binary_is_called(const struct binary *bin, const char *name);
// The same by a path alone.
bool path_is_called(const char *path, const char *name);

// The value of the first entry of the dynamic segment with this tag, or 0.
uint64_t binary_dynamic_value(const struct binary *bin, int64_t tag);
// From the dynamic string table. NULL if the offset is outside it.
const char *binary_dynamic_string(const struct binary *bin, uint64_t offset);
