// Starts programs that the run has written, and keeps the guard in a child that is given other variables.
#include <alloca.h>
#include <elf.h>
#include <spawn.h>

#include <cstdlib>

#include "file_guard/changes.h"
#include "file_guard/wrapper.h"

namespace file_guard {
namespace {

using Words = char* const*;

constexpr std::string_view kPreload = "LD_PRELOAD=";

bool is_static(const char* program) {
  const Descriptor file(ask_kernel(SYS_openat, AT_FDCWD, program, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  Elf64_Ehdr header;
  if (ask_kernel(SYS_read, file.get(), &header, sizeof(header)) != sizeof(header)) return false;
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) return false;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr part{};
    ask_kernel(SYS_pread64, file.get(), &part, sizeof(part), header.e_phoff + i * sizeof(part));
    if (part.p_type == PT_INTERP) return false;
  }
  return true;
}

// Calls `start(program, variables)`, which gives a negative errno if it fails.
template <class Start>
long start_guarded(const char* program, Words variables, Start start) {
  size_t count = 0;
  while (variables && variables[count]) ++count;
  char** const kept = static_cast<char**>(alloca((count + 2) * sizeof(char*)));
  Path preload{kPreload};
  char** end = kept;
  for (size_t i = 0; i < count; ++i) {
    if (std::string_view(variables[i]).starts_with(kPreload)) {
      preload = {variables[i]};
    } else {
      *end++ = variables[i];
    }
  }
  if (!contains(preload.view(), run().library.view()))
    preload = {preload.view(), preload.view() == kPreload ? "" : ":", run().library.view()};
  *end++ = preload.data();
  *end = nullptr;
  if (!contains(program, "/")) return start(program, kept);
  return look(AT_FDCWD, program, Follow::kYes, [&](int, const char* place) {
    if (is_static(place)) {
      const Path line{"npu-backend: dry run: ", program, " is linked statically, so it fails if it writes to a file\n"};
      ask_kernel(SYS_write, STDERR_FILENO, line.c_str(), line.size());
    }
    return start(place, kept);
  });
}

// Where PATH leads for this name, as the program sees its files.
Path search(const char* name) {
  const char* const folders = getenv("PATH");
  if (contains(name, "/") || !folders) return {name};
  for (std::string_view rest = folders; !rest.empty();) {
    const std::string_view folder(rest.data(), std::min(rest.find(':'), rest.size()));
    rest = after(rest, folder.size() + 1);
    const Path candidate{folder.empty() ? "." : folder, "/", name};
    const Entry entry(AT_FDCWD, candidate.c_str(), Follow::kYes);
    if (!entry.exists() || entry.is_folder()) continue;
    if (ask_kernel(SYS_faccessat, AT_FDCWD, entry.location().c_str(), X_OK) == 0) return candidate;
  }
  return {name};
}

}  // namespace

WRAPPER(int, execve, (const char* program, Words arguments, Words variables)) {
  return as_result(start_guarded(program, variables, [&](const char* place, Words kept) {
    return ask_kernel(SYS_execve, place, arguments, kept);
  }));
}

WRAPPER(int, execvpe, (const char* program, Words arguments, Words variables)) {
  return as_result(start_guarded(search(program).c_str(), variables, [&](const char* place, Words kept) {
    ORIGINAL(execvpe)(place, arguments, kept);
    return -errno;
  }));
}

WRAPPER(int, execv, (const char* program, Words arguments)) {
  return wrapped_execve(program, arguments, environ);
}

WRAPPER(int, execvp, (const char* program, Words arguments)) {
  return wrapped_execvpe(program, arguments, environ);
}

WRAPPER(int, posix_spawn,
        (pid_t * child, const char* program, const void* actions, const void* options, Words arguments,
         Words variables)) {
  return -start_guarded(program, variables, [&](const char* place, Words kept) {
    return -ORIGINAL(posix_spawn)(child, place, actions, options, arguments, kept);
  });
}

WRAPPER(int, posix_spawnp,
        (pid_t * child, const char* program, const void* actions, const void* options, Words arguments,
         Words variables)) {
  return -start_guarded(search(program).c_str(), variables, [&](const char* place, Words kept) {
    return -ORIGINAL(posix_spawnp)(child, place, actions, options, arguments, kept);
  });
}

// The child would open the file where neither a wrapper nor the handler can reach. So this process opens it, and keeps
// the descriptor, since the actions may be used again.
WRAPPER(int, posix_spawn_file_actions_addopen,
        (posix_spawn_file_actions_t * actions, int number, const char* path, int flags, mode_t mode)) {
  if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY) {
    const Entry entry(AT_FDCWD, path, Follow::kYes);
    return ORIGINAL(posix_spawn_file_actions_addopen)(
        actions, number, entry.is_diverted && entry.exists() ? entry.location().c_str() : path, flags, mode);
  }
  const long file = open_file(AT_FDCWD, path, flags | O_CLOEXEC, mode);
  return file < 0 ? -file : posix_spawn_file_actions_adddup2(actions, file, number);
}

}  // namespace file_guard
