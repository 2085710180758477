// Device and pinned memory.
//
// Note [Device addresses]
// Device addresses come from a range that is reserved with no access rights, so the host faults on them as it would
// beside a card. The bytes live in a separate anonymous mapping per allocation, which costs no RAM until it is touched.
// Addresses are handed out round-robin, so a stale pointer stays invalid for as long as possible.
#pragma once

#include <cstdint>
#include <memory>

#include "sim/runtime/observer.h"

namespace npusim {

struct Config;

constexpr int kHost = -1;

struct Allocation {
  enum class Kind : uint8_t {
    kPlain,
    kReserved,  // addresses, of which only those that are mapped may be used
    kBorrowed,  // the client's own host memory
    kImported,  // another process's
  };

  Allocation(int device, size_t size, Kind kind = Kind::kPlain, char* borrowed = nullptr);
  Allocation(const Allocation&) = delete;
  ~Allocation();

  const int device;  // or kHost, for pinned memory
  const size_t size;
  const Kind kind;
  char* const mapping;    // null if the memory is borrowed
  char* bytes;            // that, unless checked mode has put another in its place
  uintptr_t address = 0;  // what the client sees
  std::atomic<bool> freed{false};
  std::atomic<bool> is_shared{false};    // some of it is, or was: see Note [Memory becomes shared where it is]
  std::shared_ptr<SharedRegion> region;  // if all of it is
  Note note;
};

// Bytes that work may touch. Holding the allocation keeps queued work safe from a premature free.
struct Span {
  std::shared_ptr<Allocation> allocation;  // null for pageable host memory, and if the span is empty
  char* bytes = nullptr;
  size_t size = 0;

  size_t offset() const { return allocation ? bytes - allocation->bytes : 0; }
};

void reserve_device_addresses(const Config& config);

// For a run that touches a few bytes here and there.
void use_small_pages();

// The bytes of all allocations, touched or not.
size_t mapped_bytes();

// Calls `action` once, when those first reach `bytes`.
void when_mapped(size_t bytes, void (*action)());

// How many allocations were freed while something still held them.
uint64_t frees_of_held_memory();

bool is_device_address(const void* pointer);

// Each throws unless [pointer, pointer + size) is memory of its kind, within one live allocation.
Span device_span(const void* pointer, size_t size);
Span host_span(const void* pointer, size_t size);

// Device or pinned memory that work on `device` may touch. If there is no such, it is empty, and nothing is reported.
Span find_reachable(const void* pointer, size_t size, int device);

// The pinned allocation on one of whose pages the pointer is, or null.
std::shared_ptr<Allocation> find_pinned(const void* pointer);

// Throws unless work on `device` may touch the span.
void check_reachable(const Span& span, int device);

}  // namespace npusim
