engine_sources += files(
  'answer_json.c',
  'answer_text.c',
  'explainer.c',
  'explanation.c',
  'suspects.c',
  'waits.c',
  'why.c',
)
