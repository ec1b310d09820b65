engine_sources += files(
  'languages.c',
  'merge.c',
  'walked_waits.c',
  'walks.c',
)
