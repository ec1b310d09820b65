subdir('perf')
subdir('uftrace')
