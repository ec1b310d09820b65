engine_sources += files(
  'counters.c',
  'escapes.c',
  'events.c',
  'mappings.c',
  'pump.c',
  'raw_syscalls.c',
  'sample.c',
  'sampler.c',
  'tallies.c',
  'weights.c',
)
