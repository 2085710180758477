// A socket with a name in a guarded folder is made in the run's, like a file.
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "file_guard/changes.h"
#include "file_guard/wrapper.h"

namespace file_guard {
namespace {

constexpr size_t kNameOffset = offsetof(sockaddr_un, sun_path);

// Empty unless the address is a path.
Path path_of(const sockaddr* address, socklen_t size) {
  if (!address || size <= kNameOffset || address->sa_family != AF_UNIX || is_lifted()) return {};
  const char* const name = reinterpret_cast<const sockaddr_un*>(address)->sun_path;
  return {{name, strnlen(name, size - kNameOffset)}};
}

// An address has room for about 100 letters, so this names the folder by a descriptor.
long use_place(long number, int socket, const Path& place) {
  const Descriptor folder(ask_kernel(SYS_openat, AT_FDCWD, Path{place.parent()}.c_str(), O_PATH | O_CLOEXEC));
  if (folder.error()) return folder.error();
  const Path brief{path_of_descriptor(folder.get()).view(), after(place.view(), place.parent().size())};
  sockaddr_un address{AF_UNIX, {}};
  if (brief.size() >= sizeof(address.sun_path)) return refuse(place.view(), "the name of this socket is too long");
  std::memcpy(address.sun_path, brief.c_str(), brief.size());
  return ask_kernel(number, socket, &address, sizeof(address));
}

}  // namespace

WRAPPER(int, bind, (int socket, const sockaddr* address, socklen_t size)) {
  const Path path = path_of(address, size);
  Path place;
  if (const long error = path.size() ? place_to_make(AT_FDCWD, path.c_str(), Holds::kNoValues, place) : 0)
    return as_result(error == -EEXIST ? -EADDRINUSE : error);
  if (!place.view().starts_with(run().written.view())) return ORIGINAL(bind)(socket, address, size);
  return as_result(use_place(SYS_bind, socket, place));
}

WRAPPER(int, connect, (int socket, const sockaddr* address, socklen_t size)) {
  if (const Path path = path_of(address, size); path.size()) {
    const Entry entry(AT_FDCWD, path.c_str(), Follow::kYes);
    if (entry.is_diverted)
      return as_result(entry.exists() ? use_place(SYS_connect, socket, entry.location()) : -ENOENT);
  }
  return ORIGINAL(connect)(socket, address, size);
}

}  // namespace file_guard
