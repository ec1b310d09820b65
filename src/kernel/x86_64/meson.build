engine_sources += files(
  'finisher.c',
  'finisher_code.S',
  'lifeline.c',
  'shadow_stack.c',
  'vdso_frames.c',
)
