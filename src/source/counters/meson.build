engine_sources += files(
  'counters.c',
  'counting.c',
  'escapes.c',
  'tallies.c',
)
