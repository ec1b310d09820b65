engine_sources += files(
  'app_rings.c',
  'apps.c',
  'block_io.c',
  'collector.c',
  'cpu_util.c',
  'nettrack.c',
  'perfcounter.c',
  'programs.c',
  'readings.c',
  'ticker.c',
)
