// The C library's functions that take a path, and change nothing.
#include <cstdlib>

#include "file_guard/view.h"
#include "file_guard/wrapper.h"

namespace file_guard {
namespace {

// For a call whose first arguments are a directory and a path.
template <class... Arguments>
long ask_at(long number, int directory, const char* path, int flags, Arguments... rest) {
  return as_result(look(directory, path, follow_unless(flags & AT_SYMLINK_NOFOLLOW),
                        [&](int from, const char* place) { return ask_kernel(number, from, place, rest...); }));
}

// For a function whose first argument is a path.
template <class Function, class... Arguments>
long ask(Function function, const char* path, Follow follow, Arguments... rest) {
  return as_result(look(AT_FDCWD, path, follow, [&](int, const char* place) {
    const long result = function(place, rest...);
    return result < 0 ? -errno : result;
  }));
}

char* hand_over(const Path& path, char* buffer, size_t size) {
  const size_t needed = std::strlen(path.c_str()) + 1;
  if (!buffer) return strdup(path.c_str());
  if (needed <= size) return std::strcpy(buffer, path.c_str());
  errno = ERANGE;
  return nullptr;
}

// Null unless the library is one that the run has written.
__attribute__((noinline)) const char* written_library(const char* path) {
  static thread_local char* place = nullptr;
  if (!path || !contains(path, "/")) return nullptr;
  const Entry entry(AT_FDCWD, path, Follow::kYes);
  if (!entry.is_diverted || !entry.exists()) return nullptr;
  std::free(place);
  place = strdup(entry.location().c_str());
  return place;
}

}  // namespace

// Python's importer lists a folder again only if its time has changed.
WRAPPER(int, fstatat, (int directory, const char* path, struct stat* status, int flags)) {
  if (!path || !*path || is_lifted()) return as_result(ask_kernel(SYS_newfstatat, directory, path, status, flags));
  const Entry entry(directory, path, follow_unless(flags & AT_SYMLINK_NOFOLLOW));
  if (entry.is_diverted && !entry.exists()) return as_result(entry.error ? entry.error : -ENOENT);
  const long error =
      ask_kernel(SYS_newfstatat, directory, entry.is_diverted ? entry.location().c_str() : path, status, flags);
  struct stat ours;
  if (!error && entry.is_mixed && status_of(entry.copy().c_str(), ours) == 0) status->st_mtim = ours.st_mtim;
  return as_result(error);
}

WRAPPER(int, faccessat, (int directory, const char* path, int mode, int flags)) {
  return as_result(look(directory, path, follow_unless(flags & AT_SYMLINK_NOFOLLOW), [&](int from, const char* place) {
    return ORIGINAL(faccessat)(from, place, mode, flags) < 0 ? -errno : 0;
  }));
}

// clang-format off
using Text = const char*;
WRAPPER(int, stat, (Text path, struct stat* out)) { return wrapped_fstatat(AT_FDCWD, path, out, 0); }
WRAPPER(int, lstat, (Text path, struct stat* out)) { return wrapped_fstatat(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW); }
WRAPPER(int, __xstat, (int, Text path, struct stat* out)) { return wrapped_stat(path, out); }
WRAPPER(int, __lxstat, (int, Text path, struct stat* out)) { return wrapped_lstat(path, out); }
WRAPPER(int, __fxstatat, (int, int at, Text path, struct stat* out, int how)) { return wrapped_fstatat(at, path, out, how); }
WRAPPER(int, statx, (int at, Text path, int how, int mask, void* out)) { return ask_at(SYS_statx, at, path, how, how, mask, out); }
WRAPPER(int, access, (Text path, int mode)) { return ask_at(SYS_faccessat, AT_FDCWD, path, 0, mode); }
WRAPPER(int, euidaccess, (Text path, int mode)) { return ask(ORIGINAL(euidaccess), path, Follow::kYes, mode); }
WRAPPER(long, readlinkat, (int at, Text path, char* out, size_t n)) { return ask_at(SYS_readlinkat, at, path, AT_SYMLINK_NOFOLLOW, out, n); }
WRAPPER(long, readlink, (Text path, char* out, size_t n)) { return wrapped_readlinkat(AT_FDCWD, path, out, n); }
WRAPPER(int, chdir, (Text path)) { return ask(ORIGINAL(chdir), path, Follow::kYes); }
WRAPPER(int, statfs, (Text path, void* out)) { return ask(ORIGINAL(statfs), path, Follow::kYes, out); }
WRAPPER(int, statvfs, (Text path, void* out)) { return ask(ORIGINAL(statvfs), path, Follow::kYes, out); }
WRAPPER(long, listxattr, (Text path, char* out, size_t n)) { return ask(ORIGINAL(listxattr), path, Follow::kYes, out, n); }
WRAPPER(long, llistxattr, (Text path, char* out, size_t n)) { return ask(ORIGINAL(llistxattr), path, Follow::kNo, out, n); }
WRAPPER(long, getxattr, (Text path, Text key, void* out, size_t n)) { return ask(ORIGINAL(getxattr), path, Follow::kYes, key, out, n); }
WRAPPER(long, lgetxattr, (Text path, Text key, void* out, size_t n)) { return ask(ORIGINAL(lgetxattr), path, Follow::kNo, key, out, n); }
// clang-format on
ALSO(stat64, stat);
ALSO(lstat64, lstat);
ALSO(fstatat64, fstatat);
ALSO(__xstat64, __xstat);
ALSO(__lxstat64, __lxstat);
ALSO(__fxstatat64, __fxstatat);
ALSO(eaccess, euidaccess);
ALSO(statfs64, statfs);
ALSO(statvfs64, statvfs);

WRAPPER(char*, getcwd, (char* buffer, size_t size)) {
  Path path;
  if (as_result(working_directory(path)) < 0) return nullptr;
  if (!buffer && size > path.size() + 1) buffer = static_cast<char*>(std::malloc(size));
  return hand_over(path, buffer, size);
}

WRAPPER(char*, realpath, (const char* path, char* buffer)) {
  const Entry entry(AT_FDCWD, path, Follow::kYes);
  if (!entry.is_diverted || is_lifted()) {
    // The oldest version, which a search by name alone may find, needs a buffer.
    char found[PATH_MAX];
    return ORIGINAL(realpath)(path, found) ? hand_over({found}, buffer, PATH_MAX) : nullptr;
  }
  if (entry.exists()) return hand_over(entry.name, buffer, PATH_MAX);
  errno = entry.error ? -entry.error : ENOENT;
  return nullptr;
}
ALSO(__realpath_chk, realpath);

// The loader takes its search path from its caller, so this has to end in a jump, and keep nothing on the stack.
WRAPPER(void*, dlopen, (const char* path, int flags)) {
  const char* const written = written_library(path);
  return ORIGINAL(dlopen)(written ? written : path, flags);
}

}  // namespace file_guard
