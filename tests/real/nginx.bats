#!/usr/bin/env bats
load real

SERVER=(nginx -p . -c nginx.conf -e stderr)

is_ready() {
	[ -S socket ] && [ -s nginx.pid ]
}

ask() {
	as_user curl -sS --noproxy '*' --compressed --unix-socket socket 'http://localhost/{nginx.conf,missing}?[1-25]' | cksum
}

stop_server() {
	kill -QUIT "$(cat nginx.pid)"
}

@test "nginx and its workers serve the same in each way" {
	need nginx
	serve_in_each_way 'ngx_http_*' "${SERVER[@]}"
	served ngx_http_process_request 50
}

@test "a worker of nginx is attached to under load" {
	need nginx
	sed -i "s/worker_processes 2/worker_processes 1/" nginx.conf
	start "${SERVER[@]}"
	eventually is_ready
	keep_asking ask
	attach_often "$(pgrep -n -P "$JOB")" '*@nginx' '*@libc.so.6'
	stop_asking
	stop_server
	ends_with 0 "$JOB"
}
