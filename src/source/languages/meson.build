engine_sources += files(
  'languages.c',
  'merge.c',
  'places.c',
  'starting.c',
  'walked_waits.c',
  'walkers.c',
  'walks.c',
)
