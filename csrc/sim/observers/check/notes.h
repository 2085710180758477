// What checked mode keeps on the runtime's objects.
#pragma once

#include "sim/observers/check/history.h"
#include "sim/observers/check/shadow.h"
#include "sim/runtime/stream.h"

namespace npusim::check {

struct MemoryNote {
  History history;
  std::map<size_t, uint64_t> blocks;  // by offset, when the client handed each out; it needs check::lock()
  std::optional<Shadow> shadow;       // of device memory
  std::shared_ptr<void> other_view;   // of pinned memory: see Note [Pinned memory is mapped twice]

  // By offset: see Note [Races between processes]. It needs check::lock().
  std::map<size_t, std::shared_ptr<SharedRegion>> shared_parts;

  // Of pinned memory: see Note [Spoiled downloads]. It needs check::lock().
  IntervalMap<std::shared_ptr<const Bug>> spoiled;
};

// It needs check::lock().
struct StreamNote {
  Timeline timeline;
  std::string name;
};

inline History& history_of(const Allocation& allocation) {
  return static_cast<MemoryNote*>(allocation.note.get())->history;
}

inline std::map<size_t, uint64_t>& blocks_of(const Allocation& allocation) {
  return static_cast<MemoryNote*>(allocation.note.get())->blocks;
}

inline auto& spoiled_in(const Allocation& allocation) {
  return static_cast<MemoryNote*>(allocation.note.get())->spoiled;
}

inline auto& shared_parts_of(const Allocation& allocation) {
  return static_cast<MemoryNote*>(allocation.note.get())->shared_parts;
}

inline Shadow& shadow_of(const Allocation& on_device) {
  return *static_cast<MemoryNote*>(on_device.note.get())->shadow;
}

// Null for the host's memory, and for an empty span.
inline Shadow* shadow_of(const Span& span) {
  const bool has_one = span.allocation && span.allocation->device != kHost;
  return has_one ? &shadow_of(*span.allocation) : nullptr;
}

inline StreamNote& note_of(Stream& stream) {
  return *static_cast<StreamNote*>(stream.note.get());
}

inline const Clock& clock_of(const Mark& mark) {
  return *static_cast<const Clock*>(mark.note.get());
}

}  // namespace npusim::check
