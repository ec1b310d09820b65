/*
 * The table of the formats of `weft dump`. A row gives the prefix of the function NAME_export, the
 * option that chooses it, its traits and its help.
 */
#pragma once

enum format_trait {
	FORMAT_IS_BINARY = 1 << 0,
	FORMAT_SKIPS_CALL_FILTERS = 1 << 1,
};

// clang-format off
#define FORMATS(row) \
	row(perfetto, "perfetto", FORMAT_IS_BINARY, "write a trace for the Perfetto UI") \
	row(chrome, "chrome", 0, "write Chrome's JSON trace format") \
	row(json, "json", FORMAT_SKIPS_CALL_FILTERS, "write a line of JSON for each call and event") \
	row(flame, "flame-graph", 0, "write folded stacks for a flame graph") \
	row(svg, "svg", 0, "draw a flame graph") \
	row(pprof, "pprof", FORMAT_IS_BINARY, "write pprof's format") \
	row(graphviz, "graphviz", 0, "write the call graph in DOT") \
	row(mermaid, "mermaid", 0, "write a page with the call graph as a Mermaid flowchart")
// clang-format on
