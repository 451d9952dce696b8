// What a profile calls code that was made at run time, where no perf map names it.
#pragma once

// Of a process without a map.
#define SAMPLED_WITHOUT_MAP "(code without a file)"
#define COUNTED_WITHOUT_MAP "(generated code)"
// Of one that has a map.
#define MISSING_FROM_MAP "(code that the perf map lacks)"

// The file of a sampled function that a map names.
#define JIT_FILE "[jit]"

#define PERF_MAP_ADVICE                                                                                                \
	"A perf map would name it: run node with --perf-basic-prof, python with -X perf, or java with "                \
	"-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer."
