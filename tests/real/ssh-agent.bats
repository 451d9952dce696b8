#!/usr/bin/env bats
load real

# ssh-agent makes itself undumpable, after which an ordinary user cannot open its memory, nor its child's.
@test "ssh-agent, with a command" {
	need ssh-agent
	as_user ssh-keygen -q -t ed25519 -N '' -f key
	# The copy is not set-group-id.
	cp "$(command -v ssh-agent)" agent
	for agent in ./agent ssh-agent; do
		alone 0 "$agent" sh -ec 'ssh-add -q key; ssh-add -T key.pub; ssh-add -l; ssh-agent -k >/dev/null'
		under_glob '*@libc.so.6'
		under traps --engine=trap -r 'EVP_*@libcrypto.so.3'
		under_hot
		under_count
	done
}
