engine_sources += files(
  'counters.c',
  'escapes.c',
  'tallies.c',
)
