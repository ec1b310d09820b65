engine_sources += files(
  'calls.c',
  'calls_state.c',
)
subdir('budget')
subdir('control')
subdir('inject')
subdir('plan')
subdir('read')
