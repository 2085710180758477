#include "sim/check/shadow.h"

#include <ATen/ops/from_blob.h>

#include "sim/aclnn/plain_aten.h"
#include "sim/runtime/entry.h"

namespace npusim::check {
namespace {

Shadow* shadow_of(const Span& span) {
  return span.allocation ? span.allocation->shadow.get() : nullptr;
}

}  // namespace

// Gives each byte of the range a flag, which is 1 if it is unwritten.
uint8_t* Shadow::flag(size_t begin, size_t end) {
  if (!flags_) flags_ = std::make_unique_for_overwrite<uint8_t[]>(size_);
  size_t done = begin;
  states_.any(begin, end, [&](size_t a, size_t b, State state) {
    std::memset(&flags_[done], 0, a - done);
    if (state == State::kUnwritten) std::memset(&flags_[a], 1, b - a);
    done = b;
    return false;
  });
  std::memset(flags_.get() + done, 0, end - done);
  states_.assign(begin, end, State::kFlagged);
  return flags_.get();
}

at::Tensor Shadow::flags_of(const Span& span, const at::Tensor& view) {
  c10::DimVector sizes(view.sizes()), strides(view.strides());
  for (int64_t& stride : strides) stride *= view.element_size();
  sizes.push_back(view.element_size());
  strides.push_back(1);
  return at::from_blob(flag(span.offset(), span.offset() + span.size) + span.offset(), sizes, strides, at::kByte);
}

bool Shadow::is_written(const Region& region) {
  const std::lock_guard held(mutex_);
  const size_t end = region.end();
  if (!states_.any(region.begin, end, [](auto...) { return true; })) return true;
  const uint8_t* flags = flag(region.begin, end);
  if (region.any_run([&](int64_t at) { return std::memchr(flags + at, 1, region.run) != nullptr; })) return false;
  if (region.is_dense()) states_.erase(region.begin, end);
  return true;
}

void Shadow::mark_written(const Region& region, const Operation& writer) {
  const std::lock_guard held(mutex_);
  latest_writer_ = std::max(latest_writer_, writer.number);
  const size_t end = region.end();
  if (region.is_dense()) return states_.erase(region.begin, end);
  if (!states_.any(region.begin, end, [](auto...) { return true; })) return;
  uint8_t* flags = flag(region.begin, end);
  region.any_run([&](int64_t at) { return std::memset(flags + at, 0, region.run), false; });
}

void Shadow::mark_unwritten(const Region& region, uint64_t recycling) {
  const std::lock_guard held(mutex_);
  if (latest_writer_ < recycling) states_.assign(region.begin, region.end(), State::kUnwritten);
}

at::Tensor Shadow::unwritten_elements(const Span& span, const at::Tensor& view) {
  const std::lock_guard held(mutex_);
  return flags_of(span, view).amax(-1);
}

void Shadow::set_unwritten_elements(const Span& span, const at::Tensor& view, const at::Tensor& unwritten,
                                    const Operation& writer) {
  const std::lock_guard held(mutex_);
  latest_writer_ = std::max(latest_writer_, writer.number);
  flags_of(span, view).copy_(unwritten.unsqueeze(-1));
}

void note_written(const Span& span, const Operation& writer) {
  if (Shadow* shadow = shadow_of(span)) shadow->mark_written(Region(span), writer);
}

void note_copy(const Span& dst, const Span& src, const Operation& copy) {
  Shadow *to = shadow_of(dst), *from = shadow_of(src);
  if (!to || !from || from->is_written(Region(src))) return note_written(dst, copy);
  const PlainAten plain;
  const at::Tensor bytes = at::from_blob(dst.bytes, {static_cast<int64_t>(dst.size)}, at::kByte);
  to->set_unwritten_elements(dst, bytes, from->unwritten_elements(src, bytes), copy);
}

void expect_written(const Span& span, const Operation& user) {
  if (Shadow* shadow = shadow_of(span); shadow && !shadow->is_written(Region(span))) {
    throw_uninitialized(user, "the input");
  }
}

void throw_uninitialized(const Operation& user, const std::string& what) {
  throw Error(
      ACL_ERROR_RT_AICORE_EXCEPTION,
      format_report("uninitialized: an operator uses values that nothing has written",
                    {c10::str(what, " of ", user.describe())},
                    "write every element of what torch.empty() gives before it is used, or use torch.zeros()."));
}

}  // namespace npusim::check
