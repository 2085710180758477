// Copies and fills of raw bytes.
#include <cstring>

#include "sim/check/mode.h"
#include "sim/check/order.h"
#include "sim/check/shadow.h"
#include "sim/runtime/device.h"
#include "sim/runtime/memory.h"
#include "sim/runtime/stream.h"

namespace npusim {
namespace {

struct Copy {
  Span dst;
  Span src;
  check::OperationPtr checked = nullptr;

  Copy& submitted(const char* name, Stream* stream) {
    if (check::enabled()) checked = check::submit(name, stream, {{src, false}, {dst, true}});
    return *this;
  }

  void operator()() const {
    if (checked) check::note_copy(dst, src, *checked);
    if (dst.size) std::memmove(dst.bytes, src.bytes, dst.size);
  }
};

struct Fill {
  Span dst;
  int value;
  check::OperationPtr checked = nullptr;

  Fill& submitted(const char* name, Stream* stream) {
    if (check::enabled()) checked = check::submit(name, stream, check::Touch(dst, true));
    return *this;
  }

  void operator()() const {
    if (checked) check::note_written(dst, *checked);
    if (dst.size) std::memset(dst.bytes, value, dst.size);
  }
};

Span span_of(const void* pointer, size_t size, bool on_device) {
  return on_device ? device_span(pointer, size) : host_span(pointer, size);
}

void check_count(size_t count, size_t capacity) {
  faults::check_device(current_device());
  if (trace::enabled()) trace::field("bytes", std::to_string(count));
  SIM_CHECK(count <= capacity, ACL_ERROR_INVALID_PARAM, count, " bytes do not fit a destination of ", capacity);
}

Copy plan_copy(void* dst, size_t capacity, const void* src, size_t count, aclrtMemcpyKind kind) {
  if (trace::enabled()) trace::field("kind", std::to_string(kind));
  check_count(count, capacity);
  SIM_CHECK(kind >= 0 && kind <= 3, ACL_ERROR_INVALID_PARAM, "there is no copy kind ", static_cast<int>(kind));
  const bool within = kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
  return {span_of(dst, count, within || kind == ACL_MEMCPY_HOST_TO_DEVICE),
          span_of(src, count, within || kind == ACL_MEMCPY_DEVICE_TO_HOST)};
}

Fill plan_fill(void* pointer, size_t capacity, int value, size_t count) {
  check_count(count, capacity);
  return {span_of(pointer, count, is_device_address(pointer)), value};
}

// Nothing keeps pageable memory alive, so work on it must not be left in a queue.
void drain_if_pageable(Stream& stream, const Span& span) {
  if (span.size && !span.allocation) stream.drain();
}

}  // namespace
}  // namespace npusim

using namespace npusim;

// The blocking forms wait for no stream: a card is not known to, so a client has to.
aclError aclrtMemcpy(void* dst, size_t capacity, const void* src, size_t count, aclrtMemcpyKind kind) {
  return entry(__func__, [&] { plan_copy(dst, capacity, src, count, kind).submitted("aclrtMemcpy", nullptr)(); });
}

aclError aclrtMemset(void* pointer, size_t capacity, int32_t value, size_t count) {
  return entry(__func__, [&] { plan_fill(pointer, capacity, value, count).submitted("aclrtMemset", nullptr)(); });
}

aclError aclrtMemcpyAsync(void* dst, size_t capacity, const void* src, size_t count, aclrtMemcpyKind kind,
                          aclrtStream handle) {
  return entry(__func__, [&] {
    Copy copy = plan_copy(dst, capacity, src, count, kind);
    const auto stream = stream_for_work(handle);
    if (kind == ACL_MEMCPY_DEVICE_TO_DEVICE && count && copy.dst.allocation->device == copy.src.allocation->device) {
      SIM_CHECK((reinterpret_cast<uintptr_t>(dst) | reinterpret_cast<uintptr_t>(src)) % 64 == 0,
                ACL_ERROR_RT_ADDR_UNALIGNED, "a copy within one device needs addresses aligned to 64 bytes");
    }
    check_reachable(copy.dst, stream->device());
    check_reachable(copy.src, stream->device());
    stream->run(copy.submitted("aclrtMemcpyAsync", stream.get()));
    drain_if_pageable(*stream, copy.dst);
    drain_if_pageable(*stream, copy.src);
  });
}

aclError aclrtMemsetAsync(void* pointer, size_t capacity, int32_t value, size_t count, aclrtStream handle) {
  return entry(__func__, [&] {
    Fill fill = plan_fill(pointer, capacity, value, count);
    const auto stream = stream_for_work(handle);
    check_reachable(fill.dst, stream->device());
    stream->run(fill.submitted("aclrtMemsetAsync", stream.get()));
    drain_if_pageable(*stream, fill.dst);
  });
}
