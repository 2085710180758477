// Note [Memory becomes shared where it is]
// Device memory is private to its process, which is quicker, until it is first exported. Shared pages then take the
// place of its own. Other threads may be working on other tensors in it, so it is read-only meanwhile, and a thread
// that writes waits in the handler of SIGSEGV. A system call cannot wait so, and has to keep the pages in place.
#pragma once

#include <cstddef>
#include <shared_mutex>

namespace npusim {

// Copies `bytes` to the mapping `shared`, and puts that in their place. Both begin a page.
void replace_pages(char* bytes, size_t size, char* shared);

// For as long as the system may write to device memory on this thread's behalf, as a socket does.
std::shared_lock<std::shared_mutex> keep_pages_in_place();

// `install` puts a handler of SIGSEGV in front of any other. If waited_for_pages() is true there, it has to return.
void set_fault_handler(void (*install)());
bool waited_for_pages();

}  // namespace npusim
