engine_sources += files(
  'capture.c',
  'descriptors.c',
  'flight.c',
  'headroom.c',
  'job.c',
  'launch.c',
  'properties.c',
  'signals.c',
  'sources.c',
  'tracing.c',
  'watch.c',
  'witness.c',
)
