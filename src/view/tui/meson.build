engine_sources += files(
  'dialogs.c',
  'editor.c',
  'graph_model.c',
  'graph_window.c',
  'info_window.c',
  'report_window.c',
  'screen.c',
  'task_window.c',
  'terminal.c',
  'tui.c',
  'window.c',
)

# Only its header is used here. The library is loaded when the tui starts.
dependency('ncursesw')
