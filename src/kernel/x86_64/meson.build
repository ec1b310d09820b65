engine_sources += files(
  'finisher.c',
  'finisher_code.S',
  'interrupted_call.c',
  'lifeline.c',
  'shadow_stack.c',
  'vdso_frames.c',
)
