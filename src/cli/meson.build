cli_sources += files(
  'command_table.c',
  'completions.c',
  'help.c',
  'pager.c',
)
subdir('commands')
subdir('options')
