engine_sources += files(
  'interrupted_call.c',
  'lifeline.c',
  'shadow_stack.c',
)
