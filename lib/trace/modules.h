// The ELF files that are mapped into a process. A module is known by its mappings, as its path may change or vanish.
#pragma once

#include "trace/module_cache.h"

struct module {
	struct span span;
	uint64_t bias; // Added to the binary's addresses.
	struct binary *binary;
	struct file_id file;
	bool is_executable; // The one that the process was started from.
	bool is_vdso;
	bool is_piece;	// Code without the rest of its file, as a program maps it for itself. The span is just that.
	bool is_shared; // What is written to its code reaches the file, or other processes.
};

// Whether any of its code lies in `span`.
bool module_has_code_in(const struct module *module, struct span span);
// Whether it is still there, even if its code has been moved to other memory at the same address.
bool module_is_mapped(const struct module *module, struct task *task, const struct mapping *mappings);
// Adds to the array *modules those that it lacks: the executable at the front, and others at the end. It looks at no
// file of those that it has.
void modules_add_new(struct module_cache *cache, struct task *task, const struct mapping *mappings,
		     struct module **modules);
