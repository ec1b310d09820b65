# Patterns, sorting, exceptions, a signal and a fork.
use Carp;
$| = 1;
my (%count, $caught);
open my $text, '<', 'data/text' or die;
while (<$text>) { $count{$_}++ for /\b([a-z]{3,5})\b/g }
eval { die { n => $_ } } or $caught++ for 1 .. 5000;
$SIG{USR1} = sub { print Carp::longmess('signal') };
kill USR1 => $$;
fork or exit 7;
wait;
print join(' ', $caught, $? >> 8, (sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count)[0 .. 5]), "\n";
