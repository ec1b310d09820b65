engine_sources += files(
  'conversation.c',
  'http.c',
  'http_name.c',
  'keywords.c',
  'mysql.c',
  'postgres.c',
  'redis.c',
  'tls.c',
)
