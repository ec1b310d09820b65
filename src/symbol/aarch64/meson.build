engine_sources += files(
  'conventions.c',
  'epilogues.c',
  'go_frame.c',
  'linker_code.c',
  'machine_frames.c',
  'passing.c',
)
