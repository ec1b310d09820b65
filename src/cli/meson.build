cli_sources += files(
  'command_table.c',
  'completions.c',
  'dispatch.c',
  'help.c',
  'pager.c',
)
subdir('commands')
subdir('options')
