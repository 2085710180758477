// Catches the host touching pinned memory that a copy still needs.
//
// Note [Pinned memory is mapped twice]
// The simulator copies through one mapping, and the client is given another. There, pages with a download that nobody
// has waited for allow nothing, and pages with such an upload allow only reading.
//
// Note [Queries and pinned memory]
// A caching allocator polls a block's event on one thread and may hand the block to another. So a query frees pinned
// memory for all threads, unless it comes from a thread that has done nothing but poll.
//
// Note [Spoiled downloads]
// Work that overwrites the source of an unfinished download spoils only the download, which nobody may want: an
// inference server starts one on every rank, and reads one. So that race is a warning. The download's pages then allow
// nothing until they are written again, and reading them makes it an error.
#pragma once

#include "sim/observers/check/clock.h"
#include "sim/observers/check/report.h"
#include "sim/runtime/memory.h"

namespace npusim::check {

// The details say what the copy did, and then what the host did.
Bug unfinished_copy(const Operation& copy, std::vector<std::string> details, Place place);

// Gives the client a mapping of its own of new pinned memory. It lasts as long as the result.
std::shared_ptr<void> map_twice(Allocation& allocation);

// Makes the protection of a range agree with the allocation's history. This and the next need check::lock().
void protect_pinned(const std::shared_ptr<Allocation>& allocation, size_t begin, size_t end);

// Gives back to the host the memory of every copy that `finished` covers.
void release_pinned(const Clock& finished);

// These two need check::lock(). The first warns of the race. The second gives the race that has spoiled some of a
// range, or null, and forgets it for all that it has spoiled.
void spoil(const Operation& download, Bug race);
std::shared_ptr<const Bug> take_spoiled(const Allocation& allocation, size_t begin, size_t end);

Bug use_of_spoiled(Bug race, const std::string& reader);

// For the signal handlers. The first judges a fault and opens its page, or returns false if it is none of ours. The
// second closes what this thread has opened, or returns false if that is nothing.
bool open_pinned_page(const void* address, bool is_surely_read);
bool close_pinned_pages();

}  // namespace npusim::check
