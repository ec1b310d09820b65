engine_sources += files(
  'perf.c',
  'perf_header.c',
  'uftrace.c',
  'uftrace_info.c',
  'uftrace_kernel.c',
  'uftrace_modules.c',
  'uftrace_names.c',
  'uftrace_sched.c',
  'uftrace_values.c',
)
