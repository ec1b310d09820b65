engine_sources += files(
  'events.c',
  'mappings.c',
  'pump.c',
  'raw_syscalls.c',
  'sample.c',
  'sampler.c',
  'weights.c',
)
