# Errors, patterns, sorting through a callback, and dictionaries.
proc fail {depth} { if {$depth == 0} { error bottom }; fail [expr {$depth - 1}] }
proc compare {a b} { expr {$b - $a} }
for {set i 0} {$i < 3000} {incr i} {
    incr caught [catch {fail 3}]
    lappend numbers [expr {$i * 7919 % 3001}]
    dict set seen [regsub -all {[13]} $i x] $i
}
puts "$caught [dict size $seen] [lrange [lsort -command compare $numbers] 0 5]"
