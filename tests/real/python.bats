#!/usr/bin/env bats
load real

PYTHON=/usr/bin/python3

# Only a verdict for each test, without the time that they took.
stable_part() {
	sed -E 's/^(Ran [0-9]+ tests?) in .*/\1/'
}

# suite TEST...: some start Python many times, and a glob of all of libc is slow to plant in each.
suite() {
	$PYTHON -c 'import test.test_threading' 2>/dev/null || skip "CPython's test suite is not installed"
	alone 0 $PYTHON -m unittest --buffer "$@"
	under_glob {'pthread_*','sem_*','sig*','*fork*','exec*','*wait*','*alloc',free,read,write,kill,raise}@libc.so.6
	under_hot
}

@test "CPython's test_threading" {
	suite test.test_threading.{ThreadTests,ThreadJoinOnShutdown,InterruptMainTests,CRLockTests} -k fork -k interrupt \
		-k finaliz -k various -k daemon -k RLock
}

@test "CPython's test_signal" {
	suite test.test_signal.{PosixTests,RaiseSignalTest,PendingSignalsTests,ItimerTest} -k Posix -k Raise -k pthread \
		-k sigpending -k sigtimedwait -k itimer_prof
}

@test "CPython's test_subprocess" {
	suite test.test_subprocess.POSIXProcessTestCase -k preexec -k signal -k kill -k terminate -k abort -k vfork -k session
}

@test "CPython's test_ctypes" {
	suite test.test_ctypes
	under_glob '*@libffi.so.8'
}

@test "python3 with threads and a timer, under a glob of itself and under each engine" {
	need $PYTHON
	alone 0 $PYTHON work.py
	under_glob '*@python3*'
	under_each_engine '*@libz.so.1' 'ffi_c*@libffi.so.8'
	under_count
}

@test "python3 is attached to" {
	need $PYTHON
	alone 0 $PYTHON work.py
	attach_while_repeating '*@python3*' '*@libc.so.6'
}
