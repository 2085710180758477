#include "file_guard/changes.h"

#include <dirent.h>

#include <cstdio>
#include <tuple>

namespace file_guard {
namespace {

using Layer = Entry::Layer;

constexpr off_t kLargestCopy = off_t{1} << 30;

bool is_from_this_run(const Entry& entry) {
  struct statx status;
  if (ask_kernel(SYS_statx, AT_FDCWD, entry.name.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) < 0) return false;
  const timespec start = run().start;
  return (status.stx_mask & STATX_BTIME) && std::tuple<long, long>(status.stx_btime.tv_sec, status.stx_btime.tv_nsec) >
                                                std::tie(start.tv_sec, start.tv_nsec);
}

// Hugging Face's downloads put only links among a model's `snapshots`. A file there is one that the program saves.
bool is_the_caches_own(const Entry& entry, Holds holds) {
  const std::string_view name = entry.name.view();
  if (holds == Holds::kValues && contains(name, "/snapshots/")) return false;
  return !entry.exists() || name.ends_with(".lock") || name.ends_with(".incomplete") || is_from_this_run(entry);
}

// Whether the change is made where the program asks for it.
bool is_free(const Entry& entry, Holds holds = Holds::kValues) {
  if (entry.is_descriptor) return true;
  if (entry.is_hidden || entry.layer == Layer::kOurs) return false;
  const std::string_view name = entry.name.view();
  switch (rule_for(name)) {
    case Rule::kFree:
      return true;
    case Rule::kBytecode:
      return name.ends_with("/__pycache__") || entry.name.parent().ends_with("/__pycache__");
    case Rule::kCache:
      return is_the_caches_own(entry, holds);
    default:
      return false;
  }
}

// A failure shows in the call that needs them.
void make_parents(Path path) {
  for (size_t end = run().folder.size(); end != std::string_view::npos; end = path.view().find('/', end + 1)) {
    path.data()[end] = 0;
    tell_kernel(SYS_mkdirat, AT_FDCWD, path.c_str(), 0700);
    path.data()[end] = '/';
  }
}

// Calls `visit(name)` until it gives false, and gives whether it never did.
template <class Visit>
bool for_each_name(const Path& folder, Visit visit) {
  const Descriptor file(ask_kernel(SYS_openat, AT_FDCWD, folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) char names[2048];
  while (true) {
    const long size = ask_kernel(SYS_getdents64, file.get(), names, sizeof(names));
    if (size <= 0) return true;
    for (long at = 0; at < size;) {
      const auto* each = reinterpret_cast<const dirent64*>(names + at);
      const std::string_view name = each->d_name;
      if (name != "." && name != ".." && !visit(name)) return false;
      at += each->d_reclen;
    }
  }
}

bool is_empty(const Entry& folder) {
  const auto is_gone = [&](std::string_view name) {
    return !Entry(AT_FDCWD, Path{folder.name.view(), "/", name}.c_str(), Follow::kNo).exists();
  };
  return for_each_name(folder.copy(), is_gone) && (!folder.has_original || for_each_name(folder.name, is_gone));
}

// The entry is a file, or a folder whose contents are all hidden.
long hide_original(const Entry& entry) {
  if (!entry.has_original) return 0;
  const Path mark{run().removed.view(), entry.name.view()};
  for_each_name(mark, [&](std::string_view name) {
    tell_kernel(SYS_unlinkat, AT_FDCWD, Path{mark.view(), "/", name}.c_str(), 0);
    return true;
  });
  tell_kernel(SYS_unlinkat, AT_FDCWD, mark.c_str(), AT_REMOVEDIR);
  make_parents(mark);
  return Descriptor(tell_kernel(SYS_openat, AT_FDCWD, mark.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)).error();
}

long copy_bytes(const Path& from, const struct stat& status, const Path& to) {
  const Descriptor source(ask_kernel(SYS_openat, AT_FDCWD, from.c_str(), O_RDONLY | O_CLOEXEC));
  if (source.error()) return source.error();
  const Descriptor target(
      tell_kernel(SYS_openat, AT_FDCWD, to.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (target.error()) return target.error();
  long sent = 1;
  while (sent > 0 || sent == -EINTR) sent = ask_kernel(SYS_sendfile, target.get(), source.get(), nullptr, kLargestCopy);
  const timespec times[] = {status.st_atim, status.st_mtim};
  tell_kernel(SYS_fchmod, target.get(), status.st_mode & 0777);
  tell_kernel(SYS_utimensat, target.get(), nullptr, times, 0);
  return sent;
}

// Other processes see the whole copy or none of it, and the first to make one wins.
long copy_file(const Entry& entry, const Path& copy) {
  if (entry.status.st_size > kLargestCopy)
    return refuse(entry.name.view(), "to change or move this file it needs a copy, and it copies at most 1 GiB");
  Path staged{run().folder.view(), "/copy-"};
  staged.append_number(ask_kernel(SYS_gettid));
  long error = copy_bytes(entry.name, entry.status, staged);
  if (!error) error = tell_kernel(SYS_linkat, AT_FDCWD, staged.c_str(), AT_FDCWD, copy.c_str(), 0);
  tell_kernel(SYS_unlinkat, AT_FDCWD, staged.c_str(), 0);
  return error;
}

// Makes sure that the run has its own copy of the entry. A folder's is empty.
long make_copy(const Entry& entry) {
  if (entry.layer == Layer::kOurs) return 0;
  const Path copy = entry.copy();
  make_parents(copy);
  long error = 0;
  if (S_ISREG(entry.status.st_mode)) {
    error = copy_file(entry, copy);
  } else if (S_ISDIR(entry.status.st_mode)) {
    error = tell_kernel(SYS_mkdirat, AT_FDCWD, copy.c_str(), 0700);
  } else if (S_ISLNK(entry.status.st_mode)) {
    Path target;
    target.resize(std::max(ask_kernel(SYS_readlinkat, AT_FDCWD, entry.name.c_str(), target.data(), PATH_MAX), 0L));
    error = tell_kernel(SYS_symlinkat, target.c_str(), AT_FDCWD, copy.c_str());
  } else {
    error = refuse(entry.name.view(), "it cannot change or move a device, a pipe or a socket");
  }
  return error == -EEXIST ? 0 : error;
}

long expect_found(const Entry& entry) {
  if (entry.error) return entry.error;
  return entry.exists() ? 0 : -ENOENT;
}

Path place_for(const Entry& entry, Holds holds) {
  if (is_free(entry, holds)) return entry.name;
  make_parents(entry.copy());
  return entry.copy();
}

long place_to_change(const Entry& entry, Path& place) {
  if (const long error = expect_found(entry)) return error;
  const bool is_direct = is_free(entry);
  place = is_direct ? entry.name : entry.copy();
  return is_direct ? 0 : make_copy(entry);
}

long expect_removable(const Entry& entry, bool as_folder) {
  if (entry.is_folder() != as_folder) return as_folder ? -ENOTDIR : -EISDIR;
  return as_folder && !is_empty(entry) ? -ENOTEMPTY : 0;
}

// The run's folder may be on another file system than the two places that the program has named.
long move(const Path& from, const struct stat& status, const Path& to) {
  long error = tell_kernel(SYS_renameat2, AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), 0);
  if (error != -EXDEV || !S_ISREG(status.st_mode)) return error;
  tell_kernel(SYS_unlinkat, AT_FDCWD, to.c_str(), 0);
  error = copy_bytes(from, status, to);
  return error ? error : tell_kernel(SYS_unlinkat, AT_FDCWD, from.c_str(), 0);
}

}  // namespace

long open_file(int directory, const char* path, int flags, mode_t mode) {
  const auto open_at = [&](int from, const char* place) { return tell_kernel(SYS_openat, from, place, flags, mode); };
  const bool must_be_new = (flags & O_CREAT) && (flags & O_EXCL);
  const bool writes = (flags & (O_ACCMODE | O_TRUNC)) != O_RDONLY;
  const Follow follow = follow_unless(must_be_new || (flags & O_NOFOLLOW));
  if ((flags & O_PATH) || !(writes || (flags & O_CREAT))) return look(directory, path, follow, open_at);
  if (is_lifted()) return open_at(directory, path);

  const Entry entry(directory, path, follow);
  if (entry.error) return entry.error;
  if (!entry.exists() && !(flags & O_CREAT)) return -ENOENT;
  if (entry.exists() && (must_be_new || !writes || !S_ISREG(entry.status.st_mode)))
    return open_at(AT_FDCWD, entry.location().c_str());
  if (entry.layer == Layer::kUsers && !is_free(entry)) {
    long error = ask_kernel(SYS_faccessat, AT_FDCWD, entry.name.c_str(), W_OK);
    if (error == -EROFS) error = 0;
    if (!error && !(flags & O_TRUNC)) error = make_copy(entry);
    if (error) return error;
    flags |= O_CREAT;
    mode = (entry.status.st_mode & 0777) | S_IWUSR;
  }
  return open_at(AT_FDCWD, place_for(entry, Holds::kValues).c_str());
}

long remove_entry(int directory, const char* path, int flags) {
  if (is_lifted()) return tell_kernel(SYS_unlinkat, directory, path, flags);
  const Entry entry(directory, path, Follow::kNo);
  if (const long error = expect_found(entry)) return error;
  if (const long error = expect_removable(entry, flags & AT_REMOVEDIR)) return error;
  if (is_free(entry, Holds::kNoValues) && !entry.is_mixed)
    return tell_kernel(SYS_unlinkat, AT_FDCWD, entry.name.c_str(), flags);
  if (const long error = hide_original(entry)) return error;
  const long error = tell_kernel(SYS_unlinkat, AT_FDCWD, entry.copy().c_str(), flags);
  return entry.has_original && error == -ENOENT ? 0 : error;
}

long rename_entry(int from_directory, const char* from, int to_directory, const char* to, unsigned flags) {
  if (is_lifted()) return tell_kernel(SYS_renameat2, from_directory, from, to_directory, to, flags);
  const Entry source(from_directory, from, Follow::kNo), target(to_directory, to, Follow::kNo);
  if (const long error = expect_found(source)) return error;
  if (target.error) return target.error;
  const Holds holds = S_ISLNK(source.status.st_mode) ? Holds::kNoValues : Holds::kValues;
  const bool is_source_free = is_free(source, holds) && !source.is_mixed;
  if (is_source_free && is_free(target, holds) && !target.is_mixed)
    return tell_kernel(SYS_renameat2, AT_FDCWD, source.name.c_str(), AT_FDCWD, target.name.c_str(), flags);

  if (flags & ~RENAME_NOREPLACE) return refuse(source.name.view(), "it cannot exchange two files");
  if (target.exists()) {
    if (flags & RENAME_NOREPLACE) return -EEXIST;
    if (source.name.view() == target.name.view()) return 0;
    if (const long error = expect_removable(target, source.is_folder())) return error;
  }
  if (source.is_folder() && source.layer == Layer::kUsers && !is_source_free)
    return refuse(source.name.view(), "it cannot rename a folder that was there before it began");
  long error = is_source_free ? 0 : make_copy(source);
  if (!error) error = move(is_source_free ? source.name : source.copy(), source.status, place_for(target, holds));
  if (!error && target.is_folder() && !is_free(target, holds)) error = hide_original(target);
  if (!error && !is_source_free) error = hide_original(source);
  return error;
}

// A second name for a file of the user's would be a way to write to it, so the link is to the run's copy.
long link_entry(int from_directory, const char* from, int to_directory, const char* to, int flags) {
  if (is_lifted()) return tell_kernel(SYS_linkat, from_directory, from, to_directory, to, flags);
  const bool is_descriptor = (flags & AT_EMPTY_PATH) && from && !*from;
  const Entry source(from_directory, is_descriptor ? path_of_descriptor(from_directory).c_str() : from,
                     follow_unless(!is_descriptor && !(flags & AT_SYMLINK_FOLLOW)));
  Path old_place, new_place;
  if (const long error = place_to_make(to_directory, to, Holds::kValues, new_place)) return error;
  if (const long error = place_to_change(source, old_place)) return error;
  return tell_kernel(SYS_linkat, AT_FDCWD, old_place.c_str(), AT_FDCWD, new_place.c_str(),
                     source.is_descriptor ? AT_SYMLINK_FOLLOW : 0);
}

long place_to_make(int directory, const char* path, Holds holds, Path& place) {
  const Entry entry(directory, path, Follow::kNo);
  if (entry.error) return entry.error;
  if (entry.exists()) return -EEXIST;
  place = place_for(entry, holds);
  return 0;
}

long place_to_change(int directory, const char* path, Follow follow, Path& place) {
  return place_to_change(Entry(directory, path, follow), place);
}

}  // namespace file_guard
