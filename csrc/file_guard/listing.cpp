// Lists a folder that both layers have: first what is left of the user's, and then what the run has added.
#include <dirent.h>

#include <atomic>

#include "file_guard/changes.h"
#include "file_guard/wrapper.h"

namespace file_guard {
namespace {

struct Listing {
  std::atomic<DIR*> users;
  DIR* ours;  // null if the run has only removed things there
};

// A table with no lock, which a fork could leave held.
Listing g_listings[1024];
std::atomic<int> g_open_listings{0};

Listing* find(DIR* users) {
  if (g_open_listings == 0) return nullptr;
  for (Listing& listing : g_listings) {
    if (listing.users == users) return &listing;
  }
  return nullptr;
}

Listing* claim(DIR* users) {
  for (Listing& listing : g_listings) {
    DIR* none = nullptr;
    if (!listing.users.compare_exchange_strong(none, users)) continue;
    ++g_open_listings;
    return &listing;
  }
  return nullptr;
}

}  // namespace

WRAPPER(int, closedir, (DIR * users)) {
  if (Listing* listing = find(users)) {
    if (listing->ours) ORIGINAL(closedir)(listing->ours);
    listing->users = nullptr;
    --g_open_listings;
  }
  return ORIGINAL(closedir)(users);
}

WRAPPER(DIR*, fdopendir, (int file)) {
  DIR* const users = ORIGINAL(fdopendir)(file);
  if (!users || is_lifted()) return users;
  const Entry folder(file, ".", Follow::kYes);
  if (!folder.exists() || !folder.is_mixed) return users;
  Listing* const listing = claim(users);
  if (!listing) {
    wrapped_closedir(users);
    errno = EMFILE;
    return nullptr;
  }
  const long ours = ask_kernel(SYS_openat, AT_FDCWD, folder.copy().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  listing->ours = ours < 0 ? nullptr : ORIGINAL(fdopendir)(ours);
  return users;
}

WRAPPER(DIR*, opendir, (const char* path)) {
  const int file = as_result(open_file(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC, 0));
  return file < 0 ? nullptr : wrapped_fdopendir(file);
}

WRAPPER(dirent*, readdir, (DIR * users)) {
  const Listing* const listing = find(users);
  if (!listing) return ORIGINAL(readdir)(users);
  const auto is_ours = [&](const Entry& entry) { return entry.layer == Entry::Layer::kOurs; };
  while (dirent* each = ORIGINAL(readdir)(users)) {
    const Entry entry(dirfd(users), each->d_name, Follow::kNo);
    if (entry.error || (entry.exists() && !is_ours(entry))) return each;
  }
  while (dirent* each = listing->ours ? ORIGINAL(readdir)(listing->ours) : nullptr) {
    if (is_ours(Entry(dirfd(users), each->d_name, Follow::kNo))) return each;
  }
  return nullptr;
}
ALSO(readdir64, readdir);

WRAPPER(void, rewinddir, (DIR * users)) {
  if (const Listing* listing = find(users); listing && listing->ours) ORIGINAL(rewinddir)(listing->ours);
  ORIGINAL(rewinddir)(users);
}

}  // namespace file_guard
