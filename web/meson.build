# The scripts share one scope, and run in this order.
page = custom_target(
  input: [
    'style.css',
    'body.html',
    'elements.js',
    'format.js',
    'api.js',
    'address.js',
    'painter.js',
    'tracks.js',
    'chain.js',
    'gestures.js',
    'causes.js',
    'flames.js',
    'functions.js',
    'durations.js',
    'query.js',
    'search.js',
    'main.js',
  ],
  output: 'page.html',
  capture: true,
  command: [
    'sh',
    '-ec',
    '''echo "<style>"; cat "$1"; echo "</style>"; cat "$2"; shift 2
    echo "<script>'use strict';"; cat "$@"; echo "</script></html>"''',
    'sh',
    '@INPUT@',
  ],
)
