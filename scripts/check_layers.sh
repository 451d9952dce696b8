#!/bin/sh
# Fails if a folder includes from one that stands above it in the table of docs/design.md, if the engines know of each
# other or anything but lib/measure knows of them, if files include each other's headers in a cycle, if lib/ prints
# diagnostics or exits, or if code outside lib/arch asks which CPU it is for. Usage: scripts/check_layers.sh [ROOT]
set -eu
cd "${1:-$(dirname "$0")/..}"

find cmd lib -name '*.[ch]' -exec awk '
	function complain(what) { print FILENAME ":" FNR ": " what; failed = 1 }
	FILENAME ~ /\.md$/ { if (match($0, /^\| `(cmd|lib\/[a-z]+)\/`/)) rank[substr($0, 4, RLENGTH - 5)] = ++folders; next }
	FNR == 1 {
		split(FILENAME, parts, "/")
		folder = parts[1] == "lib" ? "lib/" parts[2] : parts[1]
		if (!(folder in rank)) complain(folder " is not in docs/design.md")
	}
	/^#include "[^"]*\// {
		split($2, parts, "[\"/]")
		if (rank["lib/" parts[2]] < rank[folder]) complain("includes from above: " $2)
		if (folder != "lib/arch" && $2 ~ /^"arch\/.*\//) complain("includes from one port: " $2)
		if (parts[2] ~ /^(patch|count)$/ && folder != "lib/" parts[2] && (folder != "lib/measure" || parts[3] == "state.h"))
			complain("looks inside an engine: " $2)
	}
	folder != "cmd" && /(^|[^_a-z])(v?fprintf\(stderr|fputs\(.*stderr|perror\(|exit\()/ && !/^[ \t]*\/\// { complain("lib/ neither prints diagnostics nor exits") }
	folder != "lib/arch" && /__(x86_64|aarch64)__/ { complain("only lib/arch knows the CPU") }
	END { exit failed }' docs/design.md {} +

# A source and its header count as one. tsort names the files of a cycle, and fails.
includes=$(find lib -name '*.[ch]' -exec awk '
	/^#include "/ { print substr(FILENAME, 5, length(FILENAME) - 6), substr($2, 2, length($2) - 4) }' {} +)
printf '%s\n' "$includes" | tsort >/dev/null
