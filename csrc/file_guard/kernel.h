// The guard's own way to the kernel. All below the wrappers gives a negative errno for a failure, and allocates
// nothing, since it also runs in signal handlers and after vfork.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace file_guard {

// As the sixth argument, which no call on files has, this lets a call through the filter: see Note [Raw system calls].
constexpr uint32_t kPassword = 0x6e707564;

template <class Value>
long word(Value value) {
  return (long)value;
}

inline long call_with(long password, long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0) {
  const int before = errno;
  const long result = syscall(number, a, b, c, d, e, password);
  const int error = errno;
  errno = before;
  return result < 0 ? -error : result;
}

// For a call that changes nothing.
template <class... Arguments>
long ask_kernel(long number, Arguments... arguments) {
  return call_with(0, number, word(arguments)...);
}

template <class... Arguments>
long tell_kernel(long number, Arguments... arguments) {
  const long result = call_with(kPassword, number, word(arguments)...);
  ask_kernel(SYS_getpid);  // or the password would stay in its register, for the program's next call
  return result;
}

inline long status_of(const char* path, struct stat& status) {
  return ask_kernel(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW);
}

class Descriptor {
 public:
  explicit Descriptor(long result) : result_(result) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() {
    if (result_ >= 0) ask_kernel(SYS_close, result_);
  }

  long get() const { return result_; }
  long error() const { return result_ < 0 ? result_ : 0; }

 private:
  const long result_;
};

}  // namespace file_guard
