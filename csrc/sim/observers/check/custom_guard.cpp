#include "sim/observers/check/custom_guard.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/full.h>

#include "sim/observers/check/report.h"

namespace npusim::check {
namespace {

using custom::Arrays;

// As floats they are a NaN and a tiny number, and as integers -1 and a large one.
constexpr uint8_t kPoisons[] = {0xFF, 0x01};

uint8_t poison_for(const at::Tensor& array, uint8_t poison) {
  return array.scalar_type() == at::kBool ? poison == kPoisons[0] : poison;
}

// One row for each element.
at::Tensor element_bytes(const at::Tensor& array) {
  return array.view(-1).view(at::kByte).view({array.numel(), array.element_size()});
}

std::optional<int64_t> first_true(const at::Tensor& flags) {
  return flags.any().item<bool>() ? std::optional(flags.to(at::kByte).argmax().item<int64_t>()) : std::nullopt;
}

class GuardedKernel {
 public:
  GuardedKernel(const Call& call, const Arrays& arrays, custom::Kernel kernel)
      : call_(call), arrays_(arrays), kernel_(kernel) {}

  Arrays check() {
    const Arrays first = run(kPoisons[0], kPoisons[1]), second = run(kPoisons[1], kPoisons[0]);
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!arrays_[i].defined() || !writes(access(i)) || arrays_[i].numel() == 0) continue;
      const at::Tensor a = element_bytes(first[i]), b = element_bytes(second[i]);
      const at::Tensor unwritten =
          a.eq(poison_for(arrays_[i], kPoisons[0])).all(1) & b.eq(poison_for(arrays_[i], kPoisons[1])).all(1);
      if (const auto at = first_true(a.ne(b).any(1) & ~unwritten)) explain_difference(i, *at, a);
      if (const auto at = first_true(unwritten)) {
        report("uninitialized", "a custom kernel leaves an output unwritten", i, *at,
               "write every element of each output.");
      }
    }
    return first;
  }

 private:
  Access access(size_t i) const { return call_.operands()[i].access; }

  void report(const char* kind, const char* summary, size_t i, int64_t element, const char* fix) {
    if (std::exchange(has_reported_, true)) return;
    const at::Tensor& tensor = call_.tensors()[i];
    const Place place = t_running.operation ? t_running.operation->place : user_place();
    report_bug({.kind = kind,
                .summary = summary,
                .details = {c10::str("element ", element, " of ", call_.describe(tensor), ", which is ",
                                     dtype_name(tensor.scalar_type()), " ", tensor.sizes()),
                            c10::str("in ", call_.name(), place.site())},
                .fix = fix,
                .place = place,
                .subject = call_.name()});
  }

  // A kernel whose results change by themselves, as a random one's do, cannot be judged in this way.
  void explain_difference(size_t i, int64_t element, const at::Tensor& first) {
    const auto is_as_first = [&](uint8_t in_bands) {
      return element_bytes(run(kPoisons[0], in_bands)[i]).equal(first);
    };
    if (!is_as_first(kPoisons[1])) return;
    if (!is_as_first(kPoisons[0])) {
      report("invalid access", "a custom kernel's result depends on a read out of bounds", i, element,
             "keep each index below the tensor's number of elements.");
    }
    report("uninitialized", "a custom kernel reads an output that it has not written", i, element,
           "an output starts with any values: zero it before adding to it, or declare it with in_out().");
  }

  Arrays run(uint8_t in_outputs, uint8_t in_bands) {
    Arrays wholes(arrays_.size()), copies(arrays_.size());
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!arrays_[i].defined()) continue;
      const auto size = static_cast<int64_t>(arrays_[i].nbytes());
      const int64_t band = std::clamp<int64_t>(size, 1 << 14, 1 << 24) / 64 * 64;
      wholes[i] = at::full({size + 2 * band}, poison_for(arrays_[i], in_bands), at::kByte);
      const at::Tensor middle = wholes[i].narrow(0, band, size).fill_(poison_for(arrays_[i], in_outputs));
      copies[i] = middle.view(arrays_[i].scalar_type()).view(arrays_[i].sizes());
      if (reads(access(i))) copies[i].copy_(arrays_[i]);
    }
    kernel_(copies);
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (arrays_[i].defined()) expect_intact(i, wholes[i], copies[i], poison_for(arrays_[i], in_bands));
    }
    return copies;
  }

  void expect_intact(size_t i, const at::Tensor& whole, const at::Tensor& copy, uint8_t poison) {
    const int64_t width = copy.element_size(), size = copy.numel() * width, band = (whole.numel() - size) / 2;
    for (const int64_t start : {band + size, int64_t{0}}) {
      if (const auto at = first_true(whole.narrow(0, start, band).ne(poison))) {
        report("invalid access", "a custom kernel writes out of bounds", i, (start + *at) / width - band / width,
               "keep each index below the tensor's number of elements.");
      }
    }
    if (writes(access(i)) || size == 0) return;
    if (const auto at = first_true(element_bytes(copy).ne(element_bytes(arrays_[i])).any(1))) {
      report("invalid access", "a custom kernel writes to an input", i, *at,
             "compute in an output or a vector of your own, or declare the argument with in_out().");
    }
  }

  const Call& call_;
  const Arrays& arrays_;
  const custom::Kernel kernel_;
  bool has_reported_ = false;
};

}  // namespace

Arrays run_guarded(const Call& call, const Arrays& arrays, custom::Kernel kernel) {
  return GuardedKernel(call, arrays, kernel).check();
}

}  // namespace npusim::check
