engine_sources += files(
  'finisher_code.S',
  'finisher_machine.c',
  'interrupted_call.c',
  'lifeline.c',
  'shadow_stack.c',
  'signal_frames.c',
)
