#include "sim/ops/scratch.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <c10/core/CPUAllocator.h>

#include <map>
#include <mutex>

#include "sim/base/global.h"

namespace npusim {
namespace {

constexpr c10::DispatchKeySet kOnHost(c10::DispatchKey::CPU);

class Scratch final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (bytes < kSmallest || bytes > kMostKept) return c10::GetCPUAllocator()->allocate(bytes);
    Block* block = take(bytes);
    return {block->second.get(), block, [](void* freed) { global<Scratch>().keep(static_cast<Block*>(freed)); },
            c10::kCPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }

 private:
  using Block = std::pair<size_t, c10::DataPtr>;

  static constexpr size_t kSmallest = size_t{64} << 10;
  static constexpr size_t kMostKept = size_t{64} << 20;

  Block* take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto fit = kept_.lower_bound(bytes);
    if (fit == kept_.end()) return new Block(bytes, c10::GetCPUAllocator()->allocate(bytes));
    total_ -= fit->first;
    return kept_.extract(fit).mapped().release();
  }

  // The smallest go first, since a larger one can serve in their place.
  void keep(Block* block) {
    const std::lock_guard lock(mutex_);
    total_ += kept_.emplace(block->first, block)->first;
    while (total_ > kMostKept) total_ -= kept_.extract(kept_.begin()).key();
  }

  std::mutex mutex_;
  std::multimap<size_t, std::unique_ptr<Block>> kept_;
  size_t total_ = 0;
};

}  // namespace

at::Tensor scratch(c10::IntArrayRef sizes, at::ScalarType dtype) {
  return at::detail::empty_generic(sizes, &global<Scratch>(), kOnHost, dtype, std::nullopt);
}

at::Tensor scratch_like(const at::Tensor& tensor, at::ScalarType dtype) {
  const auto empty = [&](c10::IntArrayRef strides) {
    return at::detail::empty_strided_generic(tensor.sizes(), strides, &global<Scratch>(), kOnHost, dtype);
  };
  return tensor.is_non_overlapping_and_dense() ? empty(tensor.strides())
                                               : empty(at::infer_dense_strides(tensor.sizes(), tensor.strides()));
}

}  // namespace npusim
