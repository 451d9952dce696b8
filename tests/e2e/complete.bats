#!/usr/bin/env bats
# Completion: what perforate offers, and what bash, zsh and fish make of it at a real prompt.
load helpers

teardown() {
	[ ! -S tmux.socket ] || tmux -S tmux.socket kill-server
}

# offered BEFORE [AFTER]: the words, on one line.
offered() {
	perforate __complete "perforate $1" "${2:-}" | sed 1d | cut -f1 | paste -sd' '
}

# offers EXPECTED BEFORE [AFTER]
offers() {
	local words
	words=$(offered "${@:2}")
	[ "$words" = "$1" ] || fail "for '$2', expected: $1" "offered: $words"
}

kind_after() {
	perforate __complete "perforate $1" '' | sed -n 1p | cut -f1
}

@test "every command is offered, with just the options of its help" {
	offers 'hot report compare annotate functions events doctor' ''
	for command in '' hot report compare annotate functions events doctor; do
		offers "$(perforate ${command:+"$command"} --help=all | sed -n 's/^  \(-.\|  \) \(--[a-z-]*\).*/\2/p' | paste -sd' ')" \
			"$command --"
	done
}

@test "every value that is offered is accepted" {
	for option in --engine --scope --topdown --format 'hot --sampler' 'annotate --format'; do
		words=$(offered "$option=")
		[ -n "$words" ]
		for word in $words; do
			# shellcheck disable=SC2086 # The command, if there is one.
			perforate ${option%%--*} "$word" --version >/dev/null
		done
	done
	offers 'hardware software cache trace pmu vendor' '-l '
	for word in $(offered '-l '); do perforate -l "$word" >/dev/null 2>&1; done
	words=$(offered 'functions --format ')
	[ -n "$words" ]
	for word in $words; do perforate functions --format "$word" "$(program demo)" >/dev/null; done
	words=$(offered '--sort-key ')
	[ -n "$words" ]
	for word in $words; do perforate report --sort-key "$word" "$DATA/profile-v1.json" >/dev/null; done
}

@test "values are offered after a region, and inside log2" {
	offers 'retval' '--per r'
	offers 'parse:caller' '--by parse:c'
	offers 'log2(retval' "--by 'log2(r"
}

@test "events are offered after commas, and sets after @" {
	need_counters
	offers 'task-clock,page-faults' '-e task-clock,page-f'
	offers '--events=+@branch' '--events=+@b'
	offers page-faults 'events page-f'
}

@test "functions come from the program, wherever it is on the line" {
	cp "$(program demo)" 'my prog'
	offers sort_words '-r sort_' ' -e time -n 3 ./my\ prog -r x'
	offers -qrsort_words '-qrsort_' " -- './my prog'"
	offers --region=s=sort_words 'hot --region=s=sort_' 'rest "./my prog"'
	offers sort_words 'compare -r sort_' ' -- ./my\ prog ::: true'
	offers sort_words 'functions my\ prog sort_'
	HOME=$PWD offers sort_words '-r sort_' ' ~/my\ prog'
	offers sort_words '-r sort_' ' ./my\ prog>log; true'
	offers '' '-r sort_' ' | ./my\ prog'
	offers '' '-r sort_'
	offers '' '-r sort_' ' ./missing'
}

@test "functions come from the process of -p" {
	words=$(offered '-r execute_comman' " -p $$")
	[[ $words == execute_command* ]] # This shell exports it.
}

@test "the program's own arguments are files, and never perforate's options" {
	offers '' 'true --for'
	offers '' '-- --for'
	prints files kind_after 'true '
	prints files kind_after '-o '
	prints programs kind_after '-r main '
	prints programs kind_after 'compare -- true x ::: '
	prints words kind_after '-n '
}

@test "unfinished quoting is taken calmly" {
	for line in '' "\\" "perforate \"\\" "perforate -r '" 'perforate - -- -r' 'a=b c=d'; do
		run -0 perforate __complete "$line" "$line"
		[[ $output == @(words|files|programs)$'\t'* ]]
	done
}

shows() {
	tmux -S tmux.socket capture-pane -p | grep -F -- "$1" >/dev/null
}

# tab_gives WORDS BEFORE [AFTER]: presses Tab, then has the shell itself split the line.
tab_gives() {
	local after=${3:-}
	rm -f split
	tmux -S tmux.socket send-keys -l "perforate $2$after"
	[ -z "$after" ] || tmux -S tmux.socket send-keys -N ${#after} C-b
	tmux -S tmux.socket send-keys Tab C-a "printf '[%s]' >split " Enter
	eventually test -s split
	[ "$(cat split)" = "[perforate]$1" ] || fail "for '$2', expected: $1" "$(tmux -S tmux.socket capture-pane -p)"
}

# at_prompt SETUP SHELL...
at_prompt() {
	need tmux
	need "$2"
	printf '%s\n' 'namespace deep { int overloaded(int, char *) { return 0; } }' 'int main() {}' | g++ -x c++ -o prog -
	touch saved.json
	HOME=$PWD XDG_CONFIG_HOME=$PWD XDG_DATA_HOME=$PWD PATH=$BUILD:$PATH \
		tmux -S tmux.socket -f /dev/null new-session -d -x 200 "${@:2}"
	tmux -S tmux.socket send-keys "$1; printf 'set%s\\n' up" Enter
	eventually shows setup
	tab_gives '[annotate]' annot
	tab_gives '[--per-thread]' --per-t
	tab_gives '[--format][markdown]' '--format mark'
	tab_gives '[--format=markdown]' '--format=mark'
	tab_gives '[-e][time,@branch]' '-e time,@b'
	tab_gives '[-r][main][./prog]' '-r mai' ' ./prog'
	tab_gives '[-r][deep::overloaded(int, char*)][./prog]' '-r deep::o' ' ./prog'
	tab_gives '[report][saved.json]' 'report sav'
	tab_gives '[--output=saved.json]' '--output=sav'
	tab_gives '[-q][./prog]' '-q ./pro'
	tab_gives '[-q][sha512sum]' '-q sha512s'
}

@test "bash completes" {
	at_prompt ". '$ROOT/scripts/completions/perforate.bash'" bash --norc
}

@test "zsh completes" {
	at_prompt "bindkey -e; fpath=('$ROOT/scripts/completions' \$fpath); autoload compinit; compinit -uD" zsh -f
}

@test "fish completes" {
	# fish hides what follows the cursor, so it learns of the program from an earlier run.
	# Without this folder, it would start to turn all manual pages into completions.
	mkdir -p fish/generated_completions
	at_prompt "source '$ROOT/scripts/completions/perforate.fish'"$'\r''perforate -q ./prog' fish --no-config
}
