cli_sources += files(
  'filters.c',
  'language_plan.c',
  'option_file.c',
  'option_table.c',
  'options.c',
  'perf_config.c',
  'profile_options.c',
  'record_options.c',
  'selector_plan.c',
  'session_plan.c',
  'strace_options.c',
  'trace_plan.c',
)
