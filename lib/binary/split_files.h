// Split DWARF: finds the entries of a unit in its .dwo file, or in a .dwp package. libdw's own search reads packages
// only from 0.191, cannot look inside another mount namespace, and does not say why it found nothing.
#pragma once

#include "binary/binary.h"

struct split_files;
// `units` is the most that will be asked for.
struct split_files *split_files_create(struct binary *bin, size_t units);
void split_files_destroy(struct split_files *files); // Accepts NULL.

// The file that a skeleton unit names, or NULL for another kind of unit.
const char *split_file_name(Dwarf_Die *unit);
// *out dies with `files`. libdw does not know its skeleton, so its addresses are read by split_addresses.h.
MUST_CHECK struct error *split_files_find(struct split_files *files, Dwarf_Die *skeleton, Dwarf_Die *out);
