// The toy and the C++ chapters, as one unit. Each chapter reads as if it had been typed at the end of the toy's file.
#define TOY_HAS_GENERATORS
#include "../toy_backend.cpp"
#include "ch03_operators.cpp"
#include "ch05_generator.cpp"
#include "ch10_profiler.cpp"
