engine_sources += files(
  'cpu_timers.c',
  'data_watch.c',
  'events.c',
  'mappings.c',
  'pump.c',
  'raw_syscalls.c',
  'sample.c',
  'sampler.c',
  'singles.c',
  'weights.c',
)
