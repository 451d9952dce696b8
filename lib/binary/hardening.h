// The symbols that hardened builds add beside a function's own.
#pragma once

#include "binary/binary.h"
#include "binary/symbol.h"

// Takes those that are no function out of the sorted array.
void symbols_drop_hardening(const struct binary *bin, struct symbol *symbols);
