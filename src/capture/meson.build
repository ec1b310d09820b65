engine_sources += files(
  'capture.c',
  'flight.c',
  'launch.c',
  'properties.c',
  'signals.c',
  'sources.c',
  'tracing.c',
  'watch.c',
)
