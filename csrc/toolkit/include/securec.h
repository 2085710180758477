// The bounded copies that host code takes from the toolkit.
#pragma once

#include <cerrno>
#include <cstring>

using errno_t = int;

#ifndef EOK
#define EOK 0
#endif

inline errno_t memmove_s(void* target, size_t capacity, const void* source, size_t count) {
  if (!target || !source) return EINVAL;
  if (count > capacity) return ERANGE;
  std::memmove(target, source, count);
  return EOK;
}

inline errno_t memcpy_s(void* target, size_t capacity, const void* source, size_t count) {
  return memmove_s(target, capacity, source, count);
}

inline errno_t memset_s(void* target, size_t capacity, int value, size_t count) {
  if (!target) return EINVAL;
  if (count > capacity) return ERANGE;
  std::memset(target, value, count);
  return EOK;
}
