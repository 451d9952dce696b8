#!/usr/bin/env bats
load real

@test "sqlite3 makes the same calls under each engine" {
	need sqlite3
	alone 1 sqlite3 :memory: 'create table t(a, b);
		with recursive n(x) as (select 1 union all select x + 1 from n where x < 30) insert into t select x, x * x from n;
		create index i on t(b); select a % 7, sum(b), group_concat(a) from t group by 1; select missing from t'
	under_each_engine '*@libsqlite3.so.0'
}
