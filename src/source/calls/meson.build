engine_sources += files(
  'calls.c',
  'calls_state.c',
)
subdir('budget')
subdir('inject')
subdir('plan')
subdir('read')
