#!/usr/bin/env bats
load real

prepare() {
	need curl
	from_conda_forge go-nocgo
	export PATH=$CONDA/bin:$PATH CGO_ENABLED=0 GOTOOLCHAIN=local GOCACHE=$CONDA/cache GOMAXPROCS=4
	note "$(go version)"
}

request() {
	as_user curl -sS --no-progress-meter --noproxy '*' --unix-socket socket "$@"
}

is_ready() {
	[ -S socket ]
}

ask() {
	request --parallel --parallel-immediate --parallel-max 8 'http://localhost/work?n=[1-100]' | sort
}

stop_server() {
	request http://localhost/quit 2>/dev/null || true
}

@test "a Go server serves the same in each way" {
	prepare
	go build -o server server.go
	serve_in_each_way 'main.*' ./server
	served main.handle 100
	served main.descend 2100
	start ./perforate -q -r '*@server' -o whole.json ./server
	eventually is_ready
	ask | diff alone.out -
	stop_server
	ends_with 0 "$JOB"
	holds 'r("main.handle").calls == 100 and r("main.descend").calls == 2100' whole.json
}

@test "a stripped Go server is attached to under load" {
	prepare
	go build -ldflags='-s -w' -o server server.go
	start ./server
	eventually is_ready
	keep_asking ask
	attach_often "$JOB" '*@server'
	stop_asking
	stop_server
	ends_with 0 "$JOB"
}

@test "gofmt under a glob of itself, and under each engine" {
	prepare
	alone 0 gofmt server.go
	under_glob '*@gofmt'
	under_each_engine 'go/parser.*' 'go/scanner.*'
}
