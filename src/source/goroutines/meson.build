engine_sources += files(
  'goroutines.c',
  'switch_probes.c',
  'tracks.c',
)
