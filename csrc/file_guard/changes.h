// The calls that change files, made in the run's folder: see Note [The program's view of files].
#pragma once

#include "file_guard/view.h"

namespace file_guard {

long open_file(int directory, const char* path, int flags, mode_t mode);
long remove_entry(int directory, const char* path, int flags);
long rename_entry(int from_directory, const char* from, int to_directory, const char* to, unsigned flags);
long link_entry(int from_directory, const char* from, int to_directory, const char* to, int flags);

// What is made: a file that holds values, or else a folder, a link, a pipe or a socket.
enum class Holds : bool { kNoValues, kValues };

// These give the path on which the kernel may make the call: for something new, and to change what exists.
long place_to_make(int directory, const char* path, Holds holds, Path& place);
long place_to_change(int directory, const char* path, Follow follow, Path& place);

}  // namespace file_guard
