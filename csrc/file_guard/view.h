// Note [The program's view of files]
// A dry run's processes see the user's files with the run's own laid over them. To change a file is to change a copy of
// it in the run's folder, and to remove one is to leave a mark there, which hides it and all below it. Nothing is kept
// in memory, so all the processes agree. The guard follows links itself, since one may lead from either layer to the
// other. It protects from mistakes, and is no sandbox.
#pragma once

#include "file_guard/kernel.h"
#include "file_guard/run.h"

namespace file_guard {

enum class Follow : bool { kNo, kYes };

inline Follow follow_unless(bool condition) {
  return condition ? Follow::kNo : Follow::kYes;
}

// What a path leads to.
struct Entry {
  Entry(int directory, const char* path, Follow follow);

  // A folder that both have counts as the user's.
  enum class Layer { kNone, kUsers, kOurs };

  bool exists() const { return layer != Layer::kNone; }
  bool is_folder() const { return exists() && S_ISDIR(status.st_mode); }
  Path copy() const { return {run().written.view(), name.view()}; }
  Path location() const { return layer == Layer::kOurs ? copy() : name; }

  long error = 0;  // that the last name is missing is none
  Path name;       // absolute, and with no link in it
  Layer layer = Layer::kNone;
  struct stat status;
  bool has_original = false;   // the user has something here, which has not been removed
  bool is_hidden = false;      // nothing of the user's can show here
  bool is_mixed = false;       // a folder of the user's, whose contents the run may have changed
  bool is_diverted = false;    // the kernel would find something else for the path as it was given
  bool is_descriptor = false;  // a link in /proc to what has no name, or is open for writing already

 private:
  // These give true if the walk has to start again, from the path that they have left in `pending`.
  bool walk(Path& pending, Follow follow);
  bool follow_link(Path& pending, std::string_view rest);

  void look_up(bool& has_copies, bool& has_marks);

  int links_ = 0;
};

// Calls `use(directory, path)` with where the program finds the path, for a call that changes nothing.
template <class Use>
long look(int directory, const char* path, Follow follow, Use use) {
  if (!path || !*path || is_lifted()) return use(directory, path);
  const Entry entry(directory, path, follow);
  if (!entry.is_diverted) return use(directory, path);
  if (!entry.exists()) return entry.error ? entry.error : -ENOENT;
  return use(AT_FDCWD, entry.location().c_str());
}

// As the program knows it.
long working_directory(Path& path);

}  // namespace file_guard
