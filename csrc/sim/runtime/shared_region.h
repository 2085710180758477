// Note [Shared regions]
// What a process lets others open, be it memory or an event, is a region of one file with no name, so that a thousand
// of them take one descriptor. A region's name says which process, which descriptor and where in the file. Each process
// that has a region open holds a lock on it, and the last to let go gives its pages back.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "ascend/unnamed_file.h"

namespace npusim {

class SharedRegion {
 public:
  enum class Content : uint32_t { kAllocation = 1, kPhysicalMemory, kEvent };

  // Unless it `is_for_all`, only the processes that admit() names may open it.
  static std::shared_ptr<SharedRegion> create(Content content, size_t size, bool is_for_all = true);

  // Each throws an error that says why it cannot.
  static std::shared_ptr<SharedRegion> open(Content content, std::string_view key);
  static std::shared_ptr<SharedRegion> open(Content content, uint64_t number);

  SharedRegion(const SharedRegion&) = delete;
  ~SharedRegion();

  // Its name, in two forms. The key has fewer than 64 characters.
  std::string key() const;
  uint64_t number() const { return number_; }

  size_t size() const;

  // Gives the mapping of its bytes, once. The caller unmaps them before it lets go of the region.
  char* take_bytes() { return std::exchange(bytes_, nullptr); }

  void admit(std::span<const int32_t> processes);

  // Nobody may open it from now on.
  void withdraw();

  // Among the threads of all processes. One that dies with it lets go.
  void lock();
  void unlock();

  // What the runtime keeps on it, and what checked mode does. Each begins as zeros.
  static constexpr size_t kStateBytes = size_t{16} << 10, kNoteBytes = size_t{1} << 20;

  template <class State>
  State& state() const {
    static_assert(sizeof(State) <= kStateBytes);
    return *static_cast<State*>(state_bytes());
  }

  template <class Note>
  Note& note() const {
    static_assert(sizeof(Note) <= kNoteBytes);
    return *static_cast<Note*>(note_bytes());
  }

 private:
  struct Header;

  SharedRegion(ascend::RemoteFile where, const ascend::File& file, uint64_t number);

  static std::shared_ptr<SharedRegion> open(Content content, uint64_t number, const uint64_t* nonce);
  void map_bytes(const ascend::File& file);
  void* state_bytes() const;
  void* note_bytes() const;

  const ascend::RemoteFile where_;
  const uint64_t number_;
  Header* const header_;
  char* bytes_ = nullptr;
  size_t mapped_size_ = 0;
};

}  // namespace npusim
