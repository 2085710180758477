// Refuses to fill a file with a large tensor that the dry run never computed.
#include <sys/uio.h>

#include <atomic>
#include <cstdio>
#include <span>

#include "file_guard/kernel.h"
#include "file_guard/run.h"
#include "file_guard/wrapper.h"

namespace file_guard {
namespace {

constexpr size_t kLargeWrite = size_t{256} << 10;

using Question = bool (*)(const void* bytes, size_t size);
std::atomic<Question> g_is_unknown{nullptr};

// Sets errno if it is.
bool is_refused(int file, const void* bytes, size_t size) {
  const Question is_unknown = g_is_unknown;
  struct stat status;
  if (size <= kLargeWrite || !is_unknown) return false;
  if (ask_kernel(SYS_fstat, file, &status) < 0 || !S_ISREG(status.st_mode) || !is_unknown(bytes, size)) return false;
  as_result(refuse("saving", "the program saves a large tensor whose values were never computed"));
  return true;
}

}  // namespace

// The simulator knows which of the host's bytes are made up.
GUARD_EXPORT void npuguardAskAboutWrites(Question is_unknown) {
  g_is_unknown = is_unknown;
}

WRAPPER(ssize_t, write, (int file, const void* bytes, size_t size)) {
  return is_refused(file, bytes, size) ? -1 : ORIGINAL(write)(file, bytes, size);
}

WRAPPER(ssize_t, pwrite, (int file, const void* bytes, size_t size, off_t offset)) {
  return is_refused(file, bytes, size) ? -1 : ORIGINAL(pwrite)(file, bytes, size, offset);
}
ALSO(pwrite64, pwrite);

WRAPPER(ssize_t, writev, (int file, const iovec* pieces, int count)) {
  for (const iovec& piece : std::span(pieces, std::max(count, 0))) {
    if (is_refused(file, piece.iov_base, piece.iov_len)) return -1;
  }
  return ORIGINAL(writev)(file, pieces, count);
}

WRAPPER(size_t, fwrite, (const void* bytes, size_t size, size_t count, FILE* stream)) {
  if (size * count > kLargeWrite && is_refused(fileno(stream), bytes, size * count)) return 0;
  return ORIGINAL(fwrite)(bytes, size, count, stream);
}

}  // namespace file_guard
