// Copies and fills of raw bytes.
#include "sim/runtime/copy.h"

#include <algorithm>
#include <cstring>

#include "sim/base/findings.h"
#include "sim/runtime/device.h"
#include "sim/runtime/stream.h"

namespace npusim {
namespace {

Span span_of(const void* pointer, size_t size, bool on_device) {
  return on_device ? device_span(pointer, size) : host_span(pointer, size);
}

void check_count(size_t count, size_t capacity) {
  notify(&Observer::using_device, current_device());
  if (trace::enabled()) trace::field("bytes", std::to_string(count));
  SIM_CHECK(count <= capacity, ACL_ERROR_INVALID_PARAM, count, " bytes do not fit a destination of ", capacity);
}

Copy plan_copy(const char* name, void* dst, size_t capacity, const void* src, size_t count, aclrtMemcpyKind kind) {
  if (trace::enabled()) trace::field("kind", std::to_string(kind));
  check_count(count, capacity);
  SIM_CHECK(kind >= 0 && kind <= 3, ACL_ERROR_INVALID_PARAM, "there is no copy kind ", static_cast<int>(kind));
  static const journal::Counter copies = counter_of_calls("aclrtMemcpy");
  copies.add_one();
  const bool within = kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
  Span to = span_of(dst, count, within || kind == ACL_MEMCPY_HOST_TO_DEVICE);
  return {name, std::move(to), span_of(src, count, within || kind == ACL_MEMCPY_DEVICE_TO_HOST)};
}

Fill plan_fill(const char* name, void* pointer, size_t capacity, int value, size_t count) {
  check_count(count, capacity);
  return {name, span_of(pointer, count, is_device_address(pointer)), static_cast<uint8_t>(value)};
}

// Nothing keeps pageable memory alive, so work on it must not be left in a queue.
void submit(Work::Ptr work, aclrtStream handle) {
  const auto stream = stream_for_work(handle);
  bool is_pageable = false;
  for (const Touch& touch : work->touches()) {
    check_reachable(touch.span, stream->device());
    is_pageable |= touch.span.size && !touch.span.allocation;
  }
  if (is_pageable) stream->expect_no_capture();
  stream->submit(std::move(work));
  if (is_pageable) stream->drain();
}

}  // namespace

void Fill::run(Stream*) {
  if (dst.size) std::memset(dst.bytes, value, dst.size);
}

void Copy::run(Stream*) {
  if (dst.size) std::memmove(dst.bytes, src.bytes, dst.size);
}

}  // namespace npusim

using namespace npusim;

// The blocking forms wait for no stream: a card is not known to, so a client has to.
aclError aclrtMemcpy(void* dst, size_t capacity, const void* src, size_t count, aclrtMemcpyKind kind) {
  return entry(__func__, [&] {
    expect_no_capture("a blocking copy");
    // torch_npu copies straight after this wait, even if it failed, and gives the message only of a failed copy.
    repeat_unread_failure("aclrtSynchronizeStream");
    run_on_host(plan_copy("aclrtMemcpy", dst, capacity, src, count, kind));
  });
}

aclError aclrtMemset(void* pointer, size_t capacity, int32_t value, size_t count) {
  return entry(__func__, [&] { run_on_host(plan_fill("aclrtMemset", pointer, capacity, value, count)); });
}

aclError aclrtMemcpyAsync(void* dst, size_t capacity, const void* src, size_t count, aclrtMemcpyKind kind,
                          aclrtStream stream) {
  return entry(__func__, [&] {
    const Copy copy = plan_copy("aclrtMemcpyAsync", dst, capacity, src, count, kind);
    if (kind == ACL_MEMCPY_DEVICE_TO_DEVICE && count && copy.dst.allocation->device == copy.src.allocation->device) {
      SIM_CHECK((reinterpret_cast<uintptr_t>(dst) | reinterpret_cast<uintptr_t>(src)) % 64 == 0,
                ACL_ERROR_RT_ADDR_UNALIGNED, "a copy within one device needs addresses aligned to 64 bytes");
    }
    submit(make_work<Copy>(copy), stream);
  });
}

aclError aclrtMemsetAsync(void* pointer, size_t capacity, int32_t value, size_t count, aclrtStream stream) {
  return entry(__func__, [&] {
    submit(make_work<Fill>(plan_fill("aclrtMemsetAsync", pointer, capacity, value, count)), stream);
  });
}
