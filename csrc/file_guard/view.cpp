#include "file_guard/view.h"

namespace file_guard {
namespace {

constexpr int kMostLinks = 40;

long read_link(const char* link, Path& target) {
  const long size = ask_kernel(SYS_readlinkat, AT_FDCWD, link, target.data(), PATH_MAX);
  target.resize(std::max(size, 0L));
  return std::min(size, 0L);
}

long real_working_directory(Path& path) {
  const long size = ask_kernel(SYS_getcwd, path.data(), PATH_MAX);
  path.resize(std::max(size - 1, 0L));
  return std::min(size, 0L);
}

long path_of_directory(int directory, Path& path) {
  if (directory < 0 && directory != AT_FDCWD) return -EBADF;
  const long error =
      directory == AT_FDCWD ? real_working_directory(path) : read_link(path_of_descriptor(directory).c_str(), path);
  if (error) return error;
  return path.view().starts_with('/') ? 0 : -ENOTDIR;
}

// Takes the first name off the text.
std::string_view next_name(std::string_view& rest) {
  rest = after(rest, rest.find_first_not_of('/'));
  const std::string_view name(rest.data(), std::min(rest.find('/'), rest.size()));
  rest.remove_prefix(name.size());
  return name;
}

bool is_only_slashes(std::string_view rest) {
  return rest.find_first_not_of('/') == std::string_view::npos;
}

}  // namespace

Entry::Entry(int directory, const char* path, Follow follow) {
  Path pending;
  if (!path || !*path) {
    error = path ? -ENOENT : -EFAULT;
  } else if (*path != '/') {
    error = path_of_directory(directory, pending);
    pending.append("/");
  }
  if (error) return;
  pending.append(path);
  while (walk(pending, follow)) {
  }
  if (error) layer = Layer::kNone;
}

bool Entry::walk(Path& pending, Follow follow) {
  if (pending.size() >= PATH_MAX) error = -ENAMETOOLONG;
  name.resize(0);
  layer = Layer::kUsers;
  status.st_mode = S_IFDIR;
  has_original = is_mixed = true;
  is_hidden = false;
  bool has_copies = true, has_marks = true;
  for (std::string_view rest = pending.view(); !error && !rest.empty();) {
    const std::string_view part = next_name(rest);
    if (!exists() && part.empty()) break;
    if (!is_folder()) {
      error = exists() ? -ENOTDIR : -ENOENT;
    } else if (part == "..") {
      pending = {name.parent(), rest};
      return true;
    } else if (!part.empty() && part != ".") {
      name.append("/");
      name.append(part);
      if (name.view() == run().written.view()) {
        is_diverted = true;
        pending = {rest};
        return true;
      }
      look_up(has_copies, has_marks);
      if (exists() && S_ISLNK(status.st_mode) && (follow == Follow::kYes || !is_only_slashes(rest)))
        return follow_link(pending, rest);
    }
  }
  return false;
}

// The flags say whether the run's two trees have the folder above, and are updated for what is below.
void Entry::look_up(bool& has_copies, bool& has_marks) {
  struct stat ours;
  has_marks = has_marks && status_of(Path{run().removed.view(), name.view()}.c_str(), ours) == 0;
  if (has_marks && !S_ISDIR(ours.st_mode)) is_hidden = true;
  if (layer == Layer::kOurs) is_hidden = true;
  const long failure = is_hidden ? -ENOENT : status_of(name.c_str(), status);
  has_original = failure == 0;
  has_copies = has_copies && status_of(copy().c_str(), ours) == 0;
  const bool are_folders = has_original && S_ISDIR(status.st_mode) && (!has_copies || S_ISDIR(ours.st_mode));
  is_mixed = are_folders && (has_copies || has_marks);
  if (has_copies && !are_folders) {
    layer = Layer::kOurs;
    status = ours;
  } else {
    layer = has_original ? Layer::kUsers : Layer::kNone;
    if (failure != -ENOENT) error = failure;
  }
  is_diverted |= is_hidden || layer == Layer::kOurs;
}

bool Entry::follow_link(Path& pending, std::string_view rest) {
  Path target;
  error = ++links_ > kMostLinks ? -ELOOP : read_link(location().c_str(), target);
  if (error) return false;
  if (rest.empty() && name.view().starts_with("/proc/") && name.parent().ends_with("/fd")) {
    is_descriptor =
        (status.st_mode & S_IWUSR) || !target.view().starts_with('/') || target.view().ends_with(" (deleted)");
    if (is_descriptor) return false;
  }
  pending = {target.view().starts_with('/') ? "" : name.parent(), "/", target.view(), rest};
  return true;
}

long working_directory(Path& path) {
  const long error = real_working_directory(path);
  const std::string_view rest = after(path.view(), run().written.size());
  if (path.view().starts_with(run().written.view()) && rest.starts_with('/')) path = {rest};
  return error;
}

}  // namespace file_guard
