// Catches the host touching pinned memory that a copy still needs.
//
// Note [Pinned memory is mapped twice]
// The simulator copies through one mapping, and the client is given another. There, pages with a download that nobody
// has waited for allow nothing, and pages with such an upload allow only reading.
//
// Note [Queries and pinned memory]
// A caching allocator polls a block's event on one thread and may hand the block to another. So a query frees pinned
// memory for all threads, unless it comes from a thread that has done nothing but poll.
#pragma once

#include "sim/observers/check/clock.h"
#include "sim/runtime/memory.h"

namespace npusim::check {

constexpr const char* kUnfinishedCopy =
    "unfinished copy: the host touches pinned memory that a copy has not finished with";
constexpr const char* kUnfinishedCopyFix =
    "after a non_blocking copy, synchronize its stream, or an event recorded after it, before touching the buffer.";

// Gives the client a mapping of its own of new pinned memory. It lasts as long as the result.
std::shared_ptr<void> map_twice(Allocation& allocation);

// Makes the protection of a range agree with the allocation's history. This and the next need check::lock().
void protect_pinned(const std::shared_ptr<Allocation>& allocation, size_t begin, size_t end);

// Gives back to the host the memory of every copy that `finished` covers.
void release_pinned(const Clock& finished);

// For the signal handlers. The first judges a fault and opens its page, or returns false if it is none of ours. The
// second closes what this thread has opened, or returns false if that is nothing.
bool open_pinned_page(const void* address);
bool close_pinned_pages();

}  // namespace npusim::check
