engine_sources += files(
  'cpu_timers.c',
  'events.c',
  'mappings.c',
  'pump.c',
  'raw_syscalls.c',
  'sample.c',
  'sampler.c',
  'weights.c',
)
