engine_sources += files(
  'selected_trace.c',
  'trace.c',
  'trace_json.c',
  'trace_line.c',
  'trace_summary.c',
)
