engine_sources += files(
  'conventions.c',
  'linker_code.c',
  'machine_frames.c',
  'passing.c',
)
