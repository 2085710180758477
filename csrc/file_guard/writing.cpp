// The C library's functions that open or change files.
#include <sys/time.h>
#include <utime.h>

#include <cstdio>

#include "file_guard/calls.h"
#include "file_guard/changes.h"
#include "file_guard/wrapper.h"

namespace file_guard {
namespace {

template <class... Arguments>
int call(long number, Arguments... arguments) {
  return as_result(perform(number, arguments...));
}

int flags_of_mode(std::string_view mode) {
  mode = {mode.data(), std::min(mode.find(','), mode.size())};
  int flags = mode.starts_with('r') ? O_RDONLY : O_WRONLY;
  if (contains(mode, "+")) flags = O_RDWR;
  if (mode.starts_with('w')) flags |= O_CREAT | O_TRUNC;
  if (mode.starts_with('a')) flags |= O_CREAT | O_APPEND;
  if (contains(mode, "x")) flags |= O_EXCL;
  return contains(mode, "e") ? flags | O_CLOEXEC : flags;
}

// Fills in the six letters before the suffix until `make` finds the name free.
template <class Make>
int make_unique(char* pattern, size_t suffix, Make make) {
  constexpr std::string_view kBlank = "XXXXXX", kLetters = "abcdefghijklmnopqrstuvwxyz0123456789";
  const size_t size = std::strlen(pattern);
  if (size < suffix || !std::string_view(pattern, size - suffix).ends_with(kBlank)) return as_result(-EINVAL);
  char* const letters = pattern + size - suffix - kBlank.size();
  long result = -EEXIST;
  for (int attempt = 0; attempt < TMP_MAX && result == -EEXIST; ++attempt) {
    ask_kernel(SYS_getrandom, letters, kBlank.size(), 0);
    for (char& letter : std::span(letters, kBlank.size())) letter = kLetters[uint8_t(letter) % kLetters.size()];
    result = make();
  }
  return as_result(result);
}

int set_times(const char* path, const timeval* times, int flags) {
  if (!times) return call(SYS_utimensat, AT_FDCWD, path, nullptr, flags);
  const timespec exact[] = {{times[0].tv_sec, times[0].tv_usec * 1000}, {times[1].tv_sec, times[1].tv_usec * 1000}};
  return call(SYS_utimensat, AT_FDCWD, path, exact, flags);
}

}  // namespace

// On both architectures an optional integer is passed as a named one would be, and the kernel ignores a stray mode.
WRAPPER(int, openat, (int directory, const char* path, int flags, mode_t mode)) {
  return call(SYS_openat, directory, path, flags, mode);
}
ALSO(openat64, openat);
ALSO(__openat_2, openat);
ALSO(__openat64_2, openat);

WRAPPER(int, open, (const char* path, int flags, mode_t mode)) {
  return call(SYS_openat, AT_FDCWD, path, flags, mode);
}
ALSO(open64, open);
ALSO(__open_2, open);
ALSO(__open64_2, open);

WRAPPER(int, creat, (const char* path, mode_t mode)) {
  return call(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}
ALSO(creat64, creat);

WRAPPER(FILE*, fopen, (const char* path, const char* mode)) {
  const int file = call(SYS_openat, AT_FDCWD, path, flags_of_mode(mode), 0666);
  if (file < 0) return nullptr;
  if (*mode == 'a' && !contains(mode, "+")) ask_kernel(SYS_lseek, file, 0, SEEK_END);
  FILE* const stream = fdopen(file, mode);
  if (!stream) ask_kernel(SYS_close, file);
  return stream;
}
ALSO(fopen64, fopen);

WRAPPER(FILE*, freopen, (const char* path, const char* mode, FILE* stream)) {
  if (!path) return ORIGINAL(freopen)(path, mode, stream);
  const Descriptor file(perform(SYS_openat, AT_FDCWD, path, flags_of_mode(mode) | O_CLOEXEC, 0666));
  if (as_result(file.get()) < 0) return nullptr;
  const Path again{{mode, 1}, contains(mode, "+") ? "+" : "", contains(mode, "e") ? "e" : ""};
  return ORIGINAL(freopen)(path_of_descriptor(file.get()).c_str(), again.c_str(), stream);
}
ALSO(freopen64, freopen);

WRAPPER(int, mkostemps, (char* pattern, int suffix, int flags)) {
  const int all = (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL;
  return make_unique(pattern, suffix, [&] { return perform(SYS_openat, AT_FDCWD, pattern, all, 0600); });
}
ALSO(mkostemps64, mkostemps);

WRAPPER(char*, mkdtemp, (char* pattern)) {
  return make_unique(pattern, 0, [&] { return perform(SYS_mkdirat, AT_FDCWD, pattern, 0700); }) < 0 ? nullptr : pattern;
}

WRAPPER(int, remove, (const char* path)) {
  const long result = perform(SYS_unlinkat, AT_FDCWD, path, 0);
  return result == -EISDIR ? call(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR) : as_result(result);
}

WRAPPER(int, fchmodat, (int directory, const char* path, mode_t mode, int flags)) {
  if (flags & AT_SYMLINK_NOFOLLOW) {
    const Entry entry(directory, path, Follow::kNo);
    if (entry.exists() && S_ISLNK(entry.status.st_mode)) return as_result(-EOPNOTSUPP);
  }
  return call(SYS_fchmodat, directory, path, mode);
}

WRAPPER(int, utime, (const char* path, const utimbuf* times)) {
  if (!times) return set_times(path, nullptr, 0);
  const timeval both[] = {{times->actime, 0}, {times->modtime, 0}};
  return set_times(path, both, 0);
}

// clang-format off
using Text = const char*;
WRAPPER(int, mkstemp, (char* pattern)) { return wrapped_mkostemps(pattern, 0, 0); }
WRAPPER(int, mkstemps, (char* pattern, int suffix)) { return wrapped_mkostemps(pattern, suffix, 0); }
WRAPPER(int, mkostemp, (char* pattern, int flags)) { return wrapped_mkostemps(pattern, 0, flags); }
WRAPPER(int, truncate, (Text path, off_t size)) { return call(SYS_truncate, path, size); }
WRAPPER(int, unlink, (Text path)) { return call(SYS_unlinkat, AT_FDCWD, path, 0); }
WRAPPER(int, unlinkat, (int at, Text path, int flags)) { return call(SYS_unlinkat, at, path, flags); }
WRAPPER(int, rmdir, (Text path)) { return call(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR); }
WRAPPER(int, rename, (Text from, Text to)) { return call(SYS_renameat, AT_FDCWD, from, AT_FDCWD, to); }
WRAPPER(int, renameat, (int a, Text from, int b, Text to)) { return call(SYS_renameat, a, from, b, to); }
WRAPPER(int, renameat2, (int a, Text from, int b, Text to, int how)) { return call(SYS_renameat2, a, from, b, to, how); }
WRAPPER(int, link, (Text from, Text to)) { return call(SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0); }
WRAPPER(int, linkat, (int a, Text from, int b, Text to, int how)) { return call(SYS_linkat, a, from, b, to, how); }
WRAPPER(int, symlink, (Text target, Text path)) { return call(SYS_symlinkat, target, AT_FDCWD, path); }
WRAPPER(int, symlinkat, (Text target, int at, Text path)) { return call(SYS_symlinkat, target, at, path); }
WRAPPER(int, mkdir, (Text path, mode_t mode)) { return call(SYS_mkdirat, AT_FDCWD, path, mode); }
WRAPPER(int, mkdirat, (int at, Text path, mode_t mode)) { return call(SYS_mkdirat, at, path, mode); }
WRAPPER(int, mkfifo, (Text path, mode_t mode)) { return call(SYS_mknodat, AT_FDCWD, path, mode | S_IFIFO, 0); }
WRAPPER(int, mkfifoat, (int at, Text path, mode_t mode)) { return call(SYS_mknodat, at, path, mode | S_IFIFO, 0); }
WRAPPER(int, chmod, (Text path, mode_t mode)) { return call(SYS_fchmodat, AT_FDCWD, path, mode); }
WRAPPER(int, fchmod, (int file, mode_t mode)) { return call(SYS_fchmod, file, mode); }
WRAPPER(int, chown, (Text path, uid_t u, gid_t g)) { return call(SYS_fchownat, AT_FDCWD, path, u, g, 0); }
WRAPPER(int, lchown, (Text path, uid_t u, gid_t g)) { return call(SYS_fchownat, AT_FDCWD, path, u, g, AT_SYMLINK_NOFOLLOW); }
WRAPPER(int, fchown, (int file, uid_t u, gid_t g)) { return call(SYS_fchown, file, u, g); }
WRAPPER(int, fchownat, (int at, Text path, uid_t u, gid_t g, int how)) { return call(SYS_fchownat, at, path, u, g, how); }
WRAPPER(int, utimes, (Text path, const timeval* times)) { return set_times(path, times, 0); }
WRAPPER(int, lutimes, (Text path, const timeval* times)) { return set_times(path, times, AT_SYMLINK_NOFOLLOW); }
WRAPPER(int, futimens, (int file, const timespec* times)) { return call(SYS_utimensat, file, nullptr, times, 0); }
WRAPPER(int, utimensat, (int at, Text path, const timespec* t, int how)) { return call(SYS_utimensat, at, path, t, how); }
// clang-format on
ALSO(mkstemp64, mkstemp);
ALSO(mkstemps64, mkstemps);
ALSO(mkostemp64, mkostemp);
ALSO(truncate64, truncate);

// An errno cannot say that a dry run is the cause, but its text can. Python's OSError shows it.
WRAPPER(const char*, strerror, (int error)) {
  const char* const refusal = explain(error);
  return refusal ? refusal : ORIGINAL(strerror)(error);
}

// POSIX's strerror_r, which Rust calls.
WRAPPER(int, __xpg_strerror_r, (int error, char* text, size_t size)) {
  const char* const refusal = explain(error);
  if (!refusal || size == 0) return ORIGINAL(__xpg_strerror_r)(error, text, size);
  std::snprintf(text, size, "%s", refusal);
  return 0;
}

}  // namespace file_guard
