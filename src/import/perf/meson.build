engine_sources += files(
  'binaries.c',
  'counted.c',
  'deferred.c',
  'header.c',
  'perf.c',
  'stream.c',
)
