# shellcheck shell=sh
# Functions, traps, subshells, pipelines, a job and an error, for every POSIX shell.
trap 'echo signal' USR1
trap 'echo leaving' EXIT
step() { sum=$(((sum * 31 + $1) % 100003)); }
sum=0 i=0
while [ "$i" -lt 4000 ]; do
	step "$i"
	case $i in *999) echo "$(echo "$sum" | tr 0-9 a-j)." ;; esac
	i=$((i + 1))
done
kill -s USR1 $$
(exit 3) &
wait $!
echo "job $?"
(eval 'if then') 2>/dev/null || echo refused
