// copy_ in every direction, and item().
//
// Note [Raw copies and converting copies]
// Between the host and a device, or between two devices, only raw bytes can move, so both ends need one dtype and one
// dense layout. Everything else (casts, strides, broadcasting, conjugate bits) is a converting copy on one side,
// before or after.
#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/TensorIterator.h>
#include <ATen/ops/_local_scalar_dense_native.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/empty_strided.h>
#include <torch/library.h>

#include "ops/fallback.h"
#include "ops/launch.h"
#include "ops/wheel_results.h"
#include "profiler/activity.h"
#include "runtime/allocator.h"
#include "runtime/capture.h"
#include "runtime/device.h"
#include "runtime/dtype.h"
#include "runtime/error.h"
#include "runtime/event.h"
#include "runtime/pinned_allocator.h"
#include "runtime/stream.h"

namespace npu {
namespace {

void copy_tensor(const at::Tensor& dst, const at::Tensor& src, bool non_blocking);

bool have_same_bytes(const at::Tensor& a, const at::Tensor& b) {
  return a.dtype() == b.dtype() && a.sizes() == b.sizes() && a.is_conj() == b.is_conj() && a.is_neg() == b.is_neg() &&
         ((a.is_contiguous() && b.is_contiguous()) || (a.is_non_overlapping_and_dense() && a.strides() == b.strides()));
}

// A tensor on `device` to or from which a raw copy of the dense tensor `like` can go.
at::Tensor raw_twin(const at::Tensor& like, c10::Device device) {
  at::Tensor twin = at::empty_strided(like.sizes(), like.strides(), like.options().device(device));
  twin._set_conj(like.is_conj());
  twin._set_neg(like.is_neg());
  return twin;
}

at::Tensor stored_values(const at::Tensor& tensor) {
  if (!tensor.is_conj() && !tensor.is_neg()) return tensor;
  return at::empty({0}, tensor.options())
      .set_(tensor.storage(), tensor.storage_offset(), tensor.sizes(), tensor.strides());
}

// A tensor whose storage was resized to nothing, as FSDP does, must not reach a raw copy.
void check_within_storage(const at::Tensor& tensor) {
  const size_t needed =
      at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize(), tensor.storage_offset());
  TORCH_CHECK(needed <= tensor.storage().nbytes(), "a tensor of shape ", tensor.sizes(), " needs ", needed,
              " bytes, but its storage has ", tensor.storage().nbytes());
}

void copy_raw_with_host(const at::Tensor& dst, const at::Tensor& src, bool non_blocking) {
  const at::Tensor& host = src.is_cpu() ? src : dst;
  const c10::Stream stream = current_stream((src.is_cpu() ? dst : src).device().index());
  const aclrtMemcpyKind kind = src.is_cpu() ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST;
  const bool asynchronous = non_blocking && is_pinned(host.const_data_ptr());
  if (!asynchronous) synchronize(stream);
  const profiler::Timed timed(profiler::Kind::kCopy, src.is_cpu() ? "Memcpy HtoD" : "Memcpy DtoH", stream,
                              src.nbytes());
  if (asynchronous) {
    NPU_CALL(aclrtMemcpyAsync, dst.mutable_data_ptr(), dst.nbytes(), src.const_data_ptr(), src.nbytes(), kind,
             native_handle(stream));
    if (const auto capture = capture_of(stream)) {
      const std::lock_guard lock(capture->mutex);
      return capture->kept.push_back(host.storage());
    }
    const c10::DataPtr& memory = host.storage().data_ptr();
    pinned_allocator().record_event(memory.get(), memory.get_context(), stream);
  } else {
    NPU_CALL(aclrtMemcpy, dst.mutable_data_ptr(), dst.nbytes(), src.const_data_ptr(), src.nbytes(), kind);
  }
}

// The copy runs on the source's stream, fenced on both sides against the destination's if that is another.
void copy_raw_on_devices(const at::Tensor& dst, const at::Tensor& src) {
  const c10::Stream from = current_stream(src.device().index());
  const c10::Stream to = current_stream(dst.device().index());
  enable_peer_access(from.device_index(), to.device_index());
  enable_peer_access(to.device_index(), from.device_index());
  wait_for_stream(from, to);
  {
    const profiler::Timed timed(profiler::Kind::kCopy, "Memcpy PtoP", from, src.nbytes());
    NPU_CALL(aclrtMemcpyAsync, dst.mutable_data_ptr(), dst.nbytes(), src.const_data_ptr(), src.nbytes(),
             ACL_MEMCPY_DEVICE_TO_DEVICE, native_handle(from));
  }
  wait_for_stream(to, from);
}

void copy_raw(const at::Tensor& dst, const at::Tensor& src, bool non_blocking) {
  check_within_storage(dst);
  check_within_storage(src);
  if (dst.is_cpu() || src.is_cpu()) {
    copy_raw_with_host(dst, src, non_blocking);
  } else {
    copy_raw_on_devices(dst, src);
  }
}

// Note [Refused copies]
// The fallback itself rests on copies, so a copy that the runtime refuses has to find another way. Too many dimensions
// are merged or looped over. Elements that need no cast move as bytes, whatever their dtype. Only what is left after
// that goes through the host, and counts as a fallback.
constexpr int64_t kMaxRank = 8;

void move_elements(const at::Tensor& to, const at::Tensor& from);

void move_in_parts(const at::Tensor& to, const at::Tensor& from) {
  const auto iter = at::TensorIteratorConfig()
                        .set_check_mem_overlap(false)
                        .check_all_same_dtype(false)
                        .resize_outputs(false)
                        .add_output(to)
                        .add_const_input(from)
                        .build();
  const auto merged = [&](const at::Tensor& tensor, int operand) {
    std::vector<int64_t> strides = iter.strides(operand).vec();
    for (int64_t& stride : strides) stride /= tensor.element_size();
    return tensor.as_strided(iter.shape(), strides);
  };
  const at::Tensor target = merged(to, 0), source = merged(from, 1);
  if (iter.ndim() <= kMaxRank) return move_elements(target, source);
  const c10::IntArrayRef shape = iter.shape();
  const int64_t shortest = std::ranges::min_element(shape) - shape.begin();
  for (int64_t i = 0; i < target.size(shortest); ++i) {
    move_elements(target.select(shortest, i), source.select(shortest, i));
  }
}

at::Tensor as_bytes(const at::Tensor& tensor) {
  return (tensor.itemsize() == 1 ? tensor : tensor.unsqueeze(-1)).view(at::kByte);
}

void move_elements(const at::Tensor& to, const at::Tensor& from) {
  std::string reason;
  try {
    NPU_LAUNCH(aclnnInplaceCopy, Out(to), from);
    return;
  } catch (const LaunchError& error) {
    TORCH_CHECK(error.refused(), "aten::copy_: ", error.msg());
    reason = error.msg();
  }
  check_within_storage(to);
  check_within_storage(from);
  if (have_same_bytes(to, from)) return copy_raw_on_devices(to, from);
  if (to.dim() > kMaxRank) return move_in_parts(to, from);
  const bool casts = to.dtype() != from.dtype();
  if (!casts && to.dtype() != at::kByte) return move_elements(as_bytes(to), as_bytes(from));
  // The route through the host itself needs a copy on the device for anything that is not dense.
  TORCH_CHECK(casts || (to.is_non_overlapping_and_dense() && from.is_non_overlapping_and_dense()),
              "aten::copy_: ", reason);
  expect_not_captured("aten::copy_", to.device(), reason);
  note_fallback("aten::copy_", reason);
  copy_tensor(to, from.cpu().expand_as(to), /*non_blocking=*/false);
}

void convert_on_device(const at::Tensor& dst, const at::Tensor& src) {
  const at::Tensor to = stored_values(dst);
  at::Tensor from = stored_values(src);
  // The sign is settled in the source's dtype, since a cast to an unsigned one would not commute with it.
  if (dst.is_neg() != src.is_neg()) from = from.neg();
  if (dst.is_conj() != src.is_conj() && from.is_complex() && to.is_complex()) {
    from = from.clone();
    at::imag(from).neg_();
  }
  if (to.dtype() == from.dtype() && !is_computed_with(to.scalar_type())) {
    move_elements(as_bytes(to), as_bytes(from));
  } else {
    move_elements(to, from);
  }
}

void convert(const at::Tensor& dst, const at::Tensor& src) {
  if (dst.is_cpu()) {
    dst.copy_(src);
  } else {
    convert_on_device(dst, src);
  }
}

at::Tensor converted(const at::Tensor& like, const at::Tensor& src) {
  if (have_same_bytes(like, src)) return src;
  const at::Tensor result = raw_twin(like, src.device());
  convert(result, src);
  return result;
}

void copy_tensor(const at::Tensor& dst, const at::Tensor& src, bool non_blocking) {
  if (dst.device() == src.device()) return convert_on_device(dst, src);
  if (have_same_bytes(dst, src)) return copy_raw(dst, src, non_blocking);

  // The host converts, since it knows every dtype, unless that would make an asynchronous copy wait.
  const at::Tensor& host = src.is_cpu() ? src : dst;
  const bool asynchronous =
      non_blocking && host.is_cpu() && is_pinned(host.const_data_ptr()) && host.is_non_overlapping_and_dense();
  const bool convert_first = dst.is_cpu() == asynchronous;
  if (convert_first && dst.is_non_overlapping_and_dense() && (dst.is_cpu() || dst.numel() == src.numel())) {
    return copy_raw(dst, converted(dst, src), non_blocking);
  }
  const at::ScalarType travels_as = src.is_cpu() && !asynchronous ? dst.scalar_type() : src.scalar_type();
  const bool ready = src.is_non_overlapping_and_dense() && src.scalar_type() == travels_as;
  const at::Tensor dense = ready ? src : at::empty_like(src, src.options().dtype(travels_as));
  if (!ready) convert(dense, src);
  const at::Tensor arrived = raw_twin(dense, dst.device());
  copy_raw(arrived, dense, asynchronous);
  convert(dst, arrived);
}

at::Tensor copy_from(const at::Tensor& src, const at::Tensor& dst, bool non_blocking) {
  if (src.sizes() != dst.sizes()) {
    const auto shape = at::infer_size_dimvector(dst.sizes(), src.sizes());
    TORCH_CHECK(dst.sizes().equals(shape), "output with shape ", dst.sizes(), " doesn't match the broadcast shape ",
                c10::IntArrayRef(shape));
  }
  const bool same_view = dst.is_alias_of(src) && dst.storage_offset() == src.storage_offset() &&
                         dst.sizes() == src.sizes() && dst.strides() == src.strides() && dst.dtype() == src.dtype();
  if (dst.numel() == 0 || (same_view && dst.is_conj() == src.is_conj() && dst.is_neg() == src.is_neg())) return dst;
  at::assert_no_internal_overlap(dst);
  at::assert_no_partial_overlap(dst, src);
  for (const at::Tensor* side : {&src, &dst}) {
    TORCH_CHECK(side->is_cpu() || side->is_privateuseone(), "cannot copy between npu and ", side->device(),
                " directly: go through the CPU");
  }
  copy_tensor(dst, src, non_blocking);
  note_copy(dst, src);
  return dst;
}

// How ATen's fallback writes a result back.
at::Tensor copy_from_and_resize(const at::Tensor& src, const at::Tensor& dst) {
  if (dst.sizes() != src.sizes()) {
    dst.resize_(src.sizes());
    if (src.is_non_overlapping_and_dense()) dst.as_strided_(src.sizes(), src.strides());
  }
  return copy_from(src, dst, /*non_blocking=*/false);
}

at::Scalar item(const at::Tensor& self) {
  TORCH_CHECK(self.numel() > 0, "_local_scalar_dense: Empty tensor not supported");
  const at::Tensor first = self.as_strided({}, {});
  const at::Tensor host = raw_twin(first, at::kCPU);
  copy_raw(host, first, /*non_blocking=*/false);
  return at::native::_local_scalar_dense_cpu(host);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_copy_from", TORCH_FN(copy_from));
  library.impl("_copy_from_and_resize", TORCH_FN(copy_from_and_resize));
  library.impl("_local_scalar_dense", TORCH_FN(item));
}

// These keys resolve their bit by copying, which would recurse for ever, and would take the destination for an input.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
  library.impl("_copy_from_and_resize", torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, Negative, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
  library.impl("_copy_from_and_resize", torch::CppFunction::makeFallthrough());
}

}  // namespace
}  // namespace npu
