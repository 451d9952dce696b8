#!/usr/bin/env bash
# Makes the pictures in docs/ again, from runs of the demo. Needs chromium, python3 and script.
# Usage: scripts/screenshots.sh BUILD_FOLDER
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$(cd "$1" && pwd):$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
# So that no path of this machine shows.
cd "$folder"
cp "$root/testdata/demo.c" .
cc -O2 -g -o demo demo.c

# A command and its coloured output, as a page.
terminal_page() {
	echo '<!DOCTYPE html><meta charset="utf-8"><body style="margin: 16px; background: #181e27; color: #e3e8ef">'
	echo "<pre style=\"font: 14px/1.35 'DejaVu Sans Mono', monospace\"><b style='color: #72a4ff'>\$</b> $1"
	env -u NO_COLOR LC_ALL=C.UTF-8 TERM=xterm COLUMNS=80 script -qec "$1" /dev/null </dev/null |
		sed -e 's/\r$//; s/.*\r//; s/&/\&amp;/g; s/</\&lt;/g; s/\x1b\[1m/<b>/g; s/\x1b\[0m/<\/b>/g' \
			-e 's/\x1b\[2m/<b style="font-weight: 400; color: #98a3b3">/g' \
			-e 's/\x1b\[3[0-9]m/<b style="font-weight: 400; color: #ebc465">/g; s/\x1b\[[0-9;?]*[A-Za-z]//g'
}

terminal_page 'perforate -e page-faults -r sort_words -r count_distinct ./demo' >terminal.html
perforate -q -r main -r build_index -r sort_words -r count_distinct -r qsort -o report.html ./demo >/dev/null

"$root/tests/support/browser.py" <<-END
	size 680 356
	open terminal.html
	shoot $root/docs/terminal.png
	size 1100 925
	theme light
	open report.html
	click find("tbody tr", "build_index")
	shoot $root/docs/page.png
END
