function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }
{ for (i = 2; i <= NF; i++) count[$i]++; changed += gsub(/e[at]+/, "<&>") }
END { for (word in count) sum += count[word] * length(word); print sum, changed, fib(18) }
