/* The options of weft's own commands and destinations, and those of every command. */
OPTION(OPTION_STRSIZE, CHOICE, "strsize", 0, RECORDERS | FOR_TRACE | ANALYSERS, "BYTES",
       "how much of a syscall's data to take (default: 32; to record, 0)")
OPTION(OPTION_CONFIG, KERNEL, "config", 0, RECORDERS, "FILE",
       "add the sources that a configuration names")
OPTION(OPTION_LOG_FILTER, CHOICE, "log-filter", 0, RECORDERS, "FILTER",
       "the spans of libweft to take, such as info,db=trace")
OPTION(OPTION_HTML, MAIN, "html", 0, FOR_REPORT, "FILE",
       "write a page with the flame graph, histograms and outliers")
OPTION(OPTION_FLIGHT, LONG_RUNS, "flight", 0, FILE_MAKERS, "TIME",
       "keep only the last TIME, and save it at a crash or SIGUSR2")
OPTION(OPTION_SAVE_ON, LONG_RUNS, "save-on", 0, FOR_RECORD, "SELECTOR",
       "also save at this, such as 'func:handle/duration>50ms/'")
OPTION(OPTION_MAX_SAVES, LONG_RUNS, "max-saves", 0, FILE_MAKERS, "COUNT",
       "stop recording after this many saves (default: 10)")
OPTION(OPTION_ROTATE, LONG_RUNS, "rotate", 0, FILE_MAKERS, "SIZE",
       "start a new file at this size, such as 100M")
OPTION(OPTION_KEEP, LONG_RUNS, "keep", 0, FILE_MAKERS, "COUNT",
       "how many of those files to keep (default: 2)")
OPTION(OPTION_OVERHEAD, CHOICE, "overhead", 0, RECORDERS, "PERCENT",
       "the most to slow the program by (default 10%), or none for every call")
OPTION(WHY_SLOWEST, MAIN, "slowest", 0, FOR_WHY, "COUNT",
       "explain this many calls (default: 1, or 3 with no name)")
OPTION(WHY_AT, MAIN, "at", 0, FOR_WHY, "TIME",
       "explain the call that ran then, such as 1.5s from the start")
OPTION(WHY_TID, MAIN, "tid", 0, FOR_WHY, "TID,...", "look for the calls only in these tasks")
OPTION(WHY_TAIL, MAIN, "tail", 0, FOR_WHY, NULL, "compare the slowest 1% with the median ones")
OPTION(WHY_CRITICAL_PATH, MAIN, "critical-path", 0, FOR_WHY, NULL,
       "explain the whole run, by what its end waited for")
OPTION(WHY_JSON, MAIN, "json", 0, FOR_WHY, NULL, "print a line of JSON for each answer")
OPTION(SQL_FORMAT, MAIN, "format", 0, FOR_SQL, "table|tsv|csv|json",
       "how to print the rows (default: table)")
OPTION(SQL_SCHEMA, MAIN, "schema", 0, FOR_SQL, NULL, "print the tables and their columns")
OPTION(VIEW_NO_OPEN, MAIN, "no-open", 0, FOR_VIEW, NULL, "print the link, and open no browser")
OPTION(VIEW_PORT, MAIN, "port", 0, FOR_VIEW, "PORT", "listen on this port (default: a free one)")
OPTION(OPTION_HOST, LONG_RUNS, "host", 0, FILE_MAKERS, "HOST",
       "send the recording to `weft recv` there")
OPTION(OPTION_PORT, LONG_RUNS, "port", 0, FILE_MAKERS | FOR_RECV, "PORT",
       "the port of `weft recv` (default: 8090)")
OPTION(OPTION_TOKEN_FILE, LONG_RUNS, "token-file", 0, FILE_MAKERS | FOR_RECV, "FILE",
       "holds a secret that a sender must prove")
OPTION(RECV_DIRECTORY, MAIN, "data", 'd', FOR_RECV, "DIR",
       "where to store recordings (default: here)")
OPTION(RECV_LISTEN, MAIN, "listen", 0, FOR_RECV, "ADDRESS",
       "such as 0.0.0.0 or :: (default: 127.0.0.1)")
OPTION(RECV_COMMAND, MAIN, "run-cmd", 0, FOR_RECV, "COMMAND",
       "run this in DIR for each whole recording, whose path is $1")
OPTION(MERGE_OUTPUT, MAIN, "output", 'o', FOR_MERGE, "FILE", "the recording to write")
OPTION(OPTION_CLOCK_OFFSET, LONG_RUNS, "clock-offset", 0, FOR_TRACE | ANALYSERS, "TIME",
       "add this to the times of pulled events, such as -2.5s")
OPTION(OPTION_CLICKHOUSE, MAIN, "clickhouse", 0, FOR_DUMP, "URL", "load the tables into ClickHouse")
OPTION(OPTION_DATABASE, MAIN, "database", 0, FOR_DUMP, "NAME",
       "the database to load them into (default: weft)")
OPTION(OPTION_LOGFILE, GENERAL, "logfile", 0, EVERY_FILE | WATCHERS | FOR_RECV | FOR_MERGE, "FILE",
       "write notices to FILE")
OPTION(OPTION_MAN, GENERAL, "man", 0, EVERY, NULL, "print the man page")
OPTION(OPTION_COMPLETIONS, GENERAL, "completions", 0, FOR_LIVE, "bash|zsh",
       "print that shell's completions")
OPTION(OPTION_OPT_FILE, GENERAL, "opt-file", 0, EVERY_FILE | FOR_TRACE | FOR_RECV, "FILE",
       "take more options from FILE")
OPTION(OPTION_NO_PAGER, GENERAL, "no-pager", 0, EVERY, NULL, "do not use a pager")
OPTION(OPTION_HELP, GENERAL, "help", 'h', EVERY, NULL, "show this help")
OPTION(OPTION_VERSION, GENERAL, "version", 'V', EVERY, NULL, "show the version")
