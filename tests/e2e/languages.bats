#!/usr/bin/env bats
# C++, Rust, Go and Fortran: their names, and their ways of leaving a function.
load helpers

# Every name that `functions` prints must be found by -r.
names_are_accepted() {
	perforate functions "$1" "${2:-*}" | cut -f1 | sort -u >names
	[ "$(wc -l <names)" -ge 5 ]
	mapfile -t specs < <(sed 's/^/--region=/' names)
	run -0 perforate --dry-run "${specs[@]}" "$1"
	omits 'is not in the program'
}

@test "C++ overloads, templates and operators" {
	COMPILER=g++ compile shapes shapes.cc
	measure -r geo::area -r 'geo::area( double )' -r 'geo::Box::fill' -r 'geo::Box<long>::fill' \
		-r 'geo::Box<char>::operator==' -r _ZN3geo4areaEi ./shapes
	counted geo::area 3 12
	counted 'geo::area( double )' 1 10
	counted geo::Box::fill 2 9
	counted 'geo::Box<long>::fill' 1 8
	counted 'geo::Box<char>::operator==' 1 2
	counted _ZN3geo4areaEi 2 2
	run -125 perforate -r area ./shapes
	says "did you mean 'geo::area'"
	names_are_accepted ./shapes
}

@test "an exception ends a call where it lands" {
	need clang++
	for build in g++ clang++ 'g++ -static' 'g++ -O0' 'g++ -static-libstdc++ -static-libgcc'; do
		read -ra words <<<"$build"
		COMPILER=${words[0]} compile shapes shapes.cc "${words[@]:1}"
		measure --skip 1 -r thrower -r guarded -r catcher ./shapes
		counted thrower 4 12
		counted guarded 4 132 120
		counted catcher 4 932 800
		holds '[.regions[].unwound] == [4, 4, 0] and faults("thrower").marks == []'
	done
}

@test "a destructor's variants are one call, and an inlined cleanup is unwound" {
	need clang++
	for build in 'g++ -O0' 'g++ -O2' 'clang++ -O0' 'clang++ -O2'; do
		read -ra words <<<"$build"
		echo "$build"
		COMPILER=${words[0]} compile shapes shapes.cc "${words[1]}"
		measure -r 'Node::~Node' -r inlined_guard -r 'take=take(const std::string &, std::vector<int> &)' ./shapes more
		holds 'r("Node::~Node") | .calls == 2 and .outermost == 1'
		holds 'r("inlined_guard") | .calls == 3 and .unwound == 3'
		counted take 1 9
	done
}

@test "Rust names and panics, in both manglings" {
	need rustc
	for flag in -Copt-level=2 -Csymbol-mangling-version=v0; do
		rustc -g "$flag" -o shapes "$DATA/shapes.rs"
		measure -r shapes::geometry::area -r shapes::geometry::Square::scale -r shapes::fails ./shapes
		counted shapes::geometry::area 3
		counted shapes::geometry::Square::scale 2
		holds 'r("shapes::fails") | .calls == 4 and .unwound == 4'
	done
	names_are_accepted ./shapes '*fmt*'
}

@test "Go's growing stacks and migrating goroutines, with and without symbols" {
	need go
	for flags in '' '-s -w'; do
		GOCACHE=$PROGRAMS/go GOPATH=$PROGRAMS/gopath go build -ldflags="$flags" -o goroutines "$DATA/goroutines.go"
		measure -r main.descend -r 'main.(*Counter).Inc' ./goroutines
		holds 'r("main.descend") | .calls == 1204 and .outermost == 4'
		holds 'r("main.(*Counter).Inc") | .calls == 200 and .outermost == 200'
		holds '.regions[] | .unwound == 0 and .unfinished == 0'
	done
	names_are_accepted ./goroutines
}

@test "goroutines end, with the runtime's functions probed too" {
	need go
	for flags in '' '-s -w'; do
		GOCACHE=$PROGRAMS/go GOPATH=$PROGRAMS/gopath go build -ldflags="$flags" -o goroutines "$DATA/goroutines.go"
		measure -r 'runtime.*' -r main.descend ./goroutines
		counted main.descend 1204
		# The first is assembly, and calls the second once, through a wrapper.
		holds 'r("runtime.rt0_go", "runtime.schedinit") | .calls == 1 and (.notes // [] | any(test("-g")) | not)'
	done
}

@test "Fortran names, in any case" {
	need gfortran
	gfortran -g -o solver "$DATA/solver.f90"
	measure -r solver::relax -r RELAX -r smooth ./solver
	counted solver::relax 3
	counted RELAX 3
	counted smooth 2
}

@test "functions gives file, line, size and inlined copies" {
	compile inlined inlined.c
	perforate functions ./inlined --format json >list.json
	size=$((0x$(nm -S inlined | awk '$4 == "spend" { print $2 }')))
	holds ".[] | select(.name == \"spend\") | .size == $size and (.file | endswith(\"inlined.c\"))" list.json
	line=$(grep -n '^INLINE int pick' "$DATA/inlined.c" | cut -d: -f1)
	holds ".[] | select(.name == \"pick\") | .inlined_copies == 3 and .line == $line and .address == null" list.json
	run -0 perforate functions ./inlined '*_user'
	[ "$(cut -f1 <<<"$output" | xargs)" = 'first_user second_user' ]
}
