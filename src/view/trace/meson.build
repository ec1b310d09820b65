engine_sources += files(
  'selected_trace.c',
  'task_files.c',
  'trace.c',
  'trace_json.c',
  'trace_line.c',
  'trace_summary.c',
  'trace_time.c',
)
