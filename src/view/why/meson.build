engine_sources += files(
  'answer_json.c',
  'answer_text.c',
  'computing.c',
  'explain.c',
  'explainer.c',
  'explanation.c',
  'source_lines.c',
  'suspects.c',
  'waits.c',
  'why.c',
)
