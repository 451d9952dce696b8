# die is a longjmp. There are also signal handlers, a fork and a module that is loaded late.
use strict;
use warnings;

$| = 1;
do {
	my ($caught, $signals, %seen) = (0, 0);
	local $SIG{USR1} = sub { $signals++ };
	for my $i (1 .. 40) {
		eval { my @sorted = sort { die "no\n" if $i % 3 == 0; $a <=> $b } 3, 1, 2; 1 } or $caught++;
		$seen{$1}++ if "item$i" =~ /(\d)$/;
		kill USR1 => $$ if $i % 20 == 0;
	}
	my $child = fork // die "fork: $!";
	exit 3 unless $child;
	waitpid $child, 0;
	require List::Util;
	print join(' ', $caught, $signals, $? >> 8, List::Util::sum(values %seen)), "\n";
} while (-e 'repeat');
