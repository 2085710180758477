// Makes a division by zero or a null pointer in a tiling function an error with its line, and not a dead process.
//
// `op build` compiles host code with the compiler's checks for those two, and links these handlers in place of its
// sanitizer's. One file of a program includes this.
#pragma once

#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace npusim::host {

struct SourceLine {
  const char* file;
  unsigned line;
};

inline thread_local std::jmp_buf* t_way_out = nullptr;
inline thread_local char t_fault[1024];

// The compiler takes a handler not to throw, so it jumps. What the tiling function had allocated is lost.
[[noreturn]] inline void leave_at(const SourceLine& place, const char* fault) {
  std::snprintf(t_fault, sizeof(t_fault), "the host code %s, at %s:%u", fault, place.file, place.line);
  if (t_way_out) std::longjmp(*t_way_out, 1);
  std::fprintf(stderr, "%s\n", t_fault);
  std::exit(1);
}

template <class Function>
auto catching_faults(const Function& function) {
  std::jmp_buf way_out;
  struct Scope {
    ~Scope() { t_way_out = nullptr; }
  } scope;
  t_way_out = &way_out;
  if (setjmp(way_out)) throw std::runtime_error(t_fault);
  return function();
}

}  // namespace npusim::host

extern "C" void __ubsan_handle_divrem_overflow(void* place, void*, void*) {
  npusim::host::leave_at(*static_cast<npusim::host::SourceLine*>(place), "divides by zero");
}

extern "C" void __ubsan_handle_type_mismatch_v1(void* place, void*) {
  npusim::host::leave_at(*static_cast<npusim::host::SourceLine*>(place), "uses a null pointer");
}
