#include "file_guard/calls.h"

#include "file_guard/changes.h"

namespace file_guard {
namespace {

// clang-format off
constexpr int kChangingCalls[] = {
    SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_mkdirat, SYS_mknodat, SYS_truncate,
    SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
#ifdef SYS_open
    SYS_creat, SYS_unlink, SYS_rmdir, SYS_rename, SYS_link, SYS_symlink, SYS_mkdir, SYS_mknod,
    SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat,
#endif
};
// clang-format on

const char* text(long argument) {
  return reinterpret_cast<const char*>(argument);
}

template <class Call>
long make(long directory, long path, Holds holds, Call call) {
  Path place;
  const long error = place_to_make(directory, text(path), holds, place);
  return error ? error : call(place.c_str());
}

// With no path, the directory is the file.
template <class Call>
long change(long directory, long path, long flags, Call call) {
  const bool is_descriptor = !path || ((flags & AT_EMPTY_PATH) && !*text(path));
  if (is_descriptor && static_cast<int>(directory) < 0) return path ? -EBADF : -EFAULT;
  Path place;
  const long error = is_descriptor
                         ? place_to_change(AT_FDCWD, path_of_descriptor(directory).c_str(), Follow::kYes, place)
                         : place_to_change(directory, text(path), follow_unless(flags & AT_SYMLINK_NOFOLLOW), place);
  // A link that is left at the end is one not to follow, unless it stands for a descriptor.
  return error ? error : call(place.c_str(), place.view().starts_with("/proc/") ? 0 : AT_SYMLINK_NOFOLLOW);
}

// For a call whose first argument is the path.
long change_with(long number, long directory, long path, long b, long c, long d, long e) {
  return change(directory, path, 0, [&](const char* place, int) { return tell_kernel(number, place, b, c, d, e); });
}

#ifdef SYS_open
// Those from before there were calls with a directory.
long perform_old_call(long number, long a, long b, long c) {
  switch (number) {
    case SYS_open:
      return open_file(AT_FDCWD, text(a), b, c);
    case SYS_creat:
      return open_file(AT_FDCWD, text(a), O_WRONLY | O_CREAT | O_TRUNC, b);
    case SYS_unlink:
      return remove_entry(AT_FDCWD, text(a), 0);
    case SYS_rmdir:
      return remove_entry(AT_FDCWD, text(a), AT_REMOVEDIR);
    case SYS_rename:
      return rename_entry(AT_FDCWD, text(a), AT_FDCWD, text(b), 0);
    case SYS_link:
      return link_entry(AT_FDCWD, text(a), AT_FDCWD, text(b), 0);
    case SYS_symlink:
      return perform(SYS_symlinkat, a, AT_FDCWD, b);
    case SYS_mkdir:
      return perform(SYS_mkdirat, AT_FDCWD, a, b);
    case SYS_mknod:
      return perform(SYS_mknodat, AT_FDCWD, a, b, c);
    case SYS_lchown:
      return perform(SYS_fchownat, AT_FDCWD, a, b, c, AT_SYMLINK_NOFOLLOW);
    case SYS_futimesat:
      return change_with(SYS_utimes, a, b, c, 0, 0, 0);
    default:
      return change_with(number, AT_FDCWD, a, b, c, 0, 0);
  }
}
#endif

}  // namespace

std::span<const int> changing_calls() {
  return kChangingCalls;
}

long perform_call(long number, long a, long b, long c, long d, long e) {
  if (is_lifted()) return tell_kernel(number, a, b, c, d, e);
  switch (number) {
    case SYS_openat:
      return open_file(a, text(b), c, d);
    case SYS_unlinkat:
      return remove_entry(a, text(b), c);
    case SYS_renameat:
      return rename_entry(a, text(b), c, text(d), 0);
    case SYS_renameat2:
      return rename_entry(a, text(b), c, text(d), e);
    case SYS_linkat:
      return link_entry(a, text(b), c, text(d), e);
    case SYS_symlinkat:
      return make(b, c, Holds::kNoValues, [&](const char* place) { return tell_kernel(number, a, AT_FDCWD, place); });
    case SYS_mkdirat:
    case SYS_mknodat:
      return make(a, b, Holds::kNoValues,
                  [&](const char* place) { return tell_kernel(number, AT_FDCWD, place, c, d); });
    case SYS_fchmod:
      return perform(SYS_fchmodat, a, nullptr, b);
    case SYS_fchmodat:
      return change(a, b, 0, [&](const char* place, int) { return tell_kernel(number, AT_FDCWD, place, c); });
    case SYS_fchown:
      return perform(SYS_fchownat, a, nullptr, b, c);
    case SYS_fchownat:
      return change(a, b, e,
                    [&](const char* place, int how) { return tell_kernel(number, AT_FDCWD, place, c, d, how); });
    case SYS_utimensat:
      return change(a, b, d, [&](const char* place, int how) { return tell_kernel(number, AT_FDCWD, place, c, how); });
    case SYS_truncate:
    case SYS_setxattr:
    case SYS_removexattr:
      return change_with(number, AT_FDCWD, a, b, c, d, e);
    case SYS_fsetxattr:
      return change_with(SYS_setxattr, a, 0, b, c, d, e);
    case SYS_fremovexattr:
      return change_with(SYS_removexattr, a, 0, b, c, d, e);
    case SYS_lsetxattr:
    case SYS_lremovexattr:
      return change(AT_FDCWD, a, AT_SYMLINK_NOFOLLOW,
                    [&](const char* place, int) { return tell_kernel(number, place, b, c, d, e); });
    default:
#ifdef SYS_open
      return perform_old_call(number, a, b, c);
#else
      return -ENOSYS;
#endif
  }
}

}  // namespace file_guard
