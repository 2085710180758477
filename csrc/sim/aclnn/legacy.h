// The operator interface that came before aclnn, which torch_npu still uses for some ops. A legacy operator takes
// counted arrays of tensors, and named attributes. Each that is simulated turns those into a call of a description.
#pragma once

#include <map>

#include "sim/aclnn/parameters.h"
#include "sim/aclnn/phases.h"

namespace npusim {

// Lists are not kept, since no simulated operator has one.
struct Attributes {
  std::map<std::string, double> numbers;
  std::map<std::string, std::string> texts;
};

class LegacyCall {
 public:
  using Adapter = void (*)(LegacyCall&);

  // Makes aclopCompileAndExecute answer to this name.
  static bool define(const char* type, size_t inputs, Adapter adapter);

  LegacyCall(const Attributes& attributes, aclrtStream stream) : attributes_(attributes), stream_(stream) {}
  LegacyCall(const LegacyCall&) = delete;
  ~LegacyCall();

  // Tensors whose data is at the client's address: they may be viewed, but only those in host memory may be read.
  // An input that the client leaves out is undefined.
  std::vector<at::Tensor> in, out;

  // One of those is in the format FRACTAL_NZ, in a storage of this shape: see Note [Private formats].
  void note_tiles(const at::Tensor& matrices, c10::IntArrayRef stored);

  // The values of an input that the client keeps in host memory.
  at::Tensor constant(size_t input) const;

  double attribute(const std::string& name, std::optional<double> otherwise = {}) const;
  const std::string& text(const std::string& name) const;

  // Runs both phases. A view of a tensor, or a scalar, becomes a descriptor.
  template <class... Parameters, class... Arguments>
  void launch(const Operator& op, const Arguments&... arguments) {
    run(op, [&](Call& call) { (Parameter<Parameters>::add(call, describe(arguments)), ...); });
  }

 private:
  const aclTensor* describe(const at::Tensor& view);
  const aclScalar* describe(const at::Scalar& value);

  template <class Number>
    requires std::is_arithmetic_v<Number>
  static Number describe(Number number) {
    return number;
  }

  void run(const Operator& op, c10::function_ref<void(Call&)> add_arguments);

  const Attributes& attributes_;
  const aclrtStream stream_;
  std::vector<std::pair<at::Tensor, std::vector<int64_t>>> tiled_;
  std::vector<aclTensor*> tensors_;
  std::vector<aclScalar*> scalars_;
};

}  // namespace npusim
