engine_sources += files(
  'info.c',
  'kernel.c',
  'modules.c',
  'names.c',
  'sched.c',
  'uftrace.c',
  'values.c',
)
