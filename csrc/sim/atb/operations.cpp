// libatb's operations, each as a call of one of the simulator's operators.
#include <c10/util/strides.h>

#include <cstdio>

#include "sim/aclnn/executors.h"
#include "sim/atb/interface.h"
#include "sim/ops/kernel.h"
#include "sim/runtime/stream.h"

namespace npusim {
namespace {

constexpr atb::Status kInvalidParameter = 1;

// The client shows only a status, and for a launch not even that.
atb::Status print_failure(const std::string& message) {
  std::fprintf(stderr, "npu simulator: %s\n", message.c_str());
  return kInvalidParameter;
}

atb::Status say_not_simulated(const char* what) {
  return print_failure(npusim::note_gap("libatb's ", what, " is not simulated"));
}

// Adds libatb's contiguous tensors to a call.
struct AtbArguments {
  Call& call;

  static aclTensor* describe(const atb::Tensor& tensor, Ints sizes) {
    const int64_t count = c10::multiply_integers(sizes);
    return aclCreateTensor(sizes.data(), sizes.size(), tensor.desc.dtype, c10::contiguous_strides(sizes).data(), 0,
                           tensor.desc.format, &count, 1, tensor.on_device);
  }

  static Ints sizes_of(const atb::Tensor& tensor) { return {tensor.desc.sizes, tensor.desc.rank}; }

  template <class Role>
  void add(const atb::Tensor& tensor, std::optional<Shape> sizes = {}) {
    aclTensor* const handle = describe(tensor, sizes ? Ints(*sizes) : sizes_of(tensor));
    if constexpr (std::is_same_v<typename Parameter<Role>::C, const aclTensor*>) {
      const std::unique_ptr<aclTensor, decltype(&aclDestroyTensor)> owner(handle, aclDestroyTensor);
      Parameter<Role>::add(call, handle);
    } else {
      const std::unique_ptr<aclTensorList, decltype(&aclDestroyTensorList)> list(aclCreateTensorList(&handle, 1),
                                                                                 aclDestroyTensorList);
      Parameter<Role>::add(call, list.get());
    }
  }

  void add_absent(int count) {
    while (count-- > 0) Parameter<OptionalIn>::add(call, nullptr);
  }

  template <class... Values>
  void add_values(Values... values) {
    (Parameter<std::conditional_t<std::is_pointer_v<Values>, Text, Values>>::add(call, values), ...);
  }
};

class AtbOperation final : public atb::Operation {
 public:
  using Adapter = std::function<void(AtbArguments, const atb::VariantPack&)>;

  AtbOperation(const Operator& op, uint32_t inputs, uint32_t outputs, Adapter adapter)
      : op_(op), inputs_(inputs), outputs_(outputs), adapter_(std::move(adapter)) {}

  std::string GetName() const override { return op_.name; }
  uint32_t GetInputNum() const override { return inputs_; }
  uint32_t GetOutputNum() const override { return outputs_; }

  atb::Status InferShape(const atb::SVector<atb::TensorDesc>&, atb::SVector<atb::TensorDesc>&) const override {
    return say_not_simulated("InferShape");
  }

  atb::Status Setup(const atb::VariantPack& tensors, uint64_t& workspace_bytes, atb::Context*) override {
    aclOpExecutor* executor = nullptr;
    if (plan_with(tensors, &workspace_bytes, &executor) != ACL_SUCCESS) return print_failure(take_recent_message());
    take_call(executor);
    return 0;
  }

  // A failure waits for the next synchronisation.
  atb::Status Execute(const atb::VariantPack& tensors, uint8_t*, uint64_t, atb::Context* context) override {
    aclOpExecutor* executor = nullptr;
    uint64_t size = 0;
    int status = plan_with(tensors, &size, &executor);
    if (status == ACL_SUCCESS) status = launch(op_.name, nullptr, 0, executor, context->stream);
    if (status == ACL_SUCCESS) return 0;
    const Error error(status, take_recent_message());
    entry("Execute", [&] { find_stream(context->stream)->inherit(std::make_shared<Failure>(error)); });
    return print_failure(error.what());
  }

 private:
  aclnnStatus plan_with(const atb::VariantPack& tensors, uint64_t* size, aclOpExecutor** executor) const {
    return plan(op_, size, executor, [&](Call& call) {
      TORCH_CHECK(tensors.in.size == inputs_ && tensors.out.size == outputs_, "libatb's operation takes ", inputs_,
                  " inputs and ", outputs_, " outputs");
      adapter_({call}, tensors);
    });
  }

  const Operator& op_;
  const uint32_t inputs_, outputs_;
  const Adapter adapter_;
};

// No aclnn operator adds a product in half precision to a float32 sum.
Results accumulation_results(Call& call, In x, In weight, InOut sum) {
  for (In matrix : {x, weight}) expect_rank(call, matrix, 2, 3);
  expect_shape(call, weight, with_size(x.sizes(), -1, weight.size(-1)));
  TORCH_CHECK(is_half(x) && x.dtype() == weight.dtype(), "x and weight must both be float16, or both bfloat16");
  return shaped(concat(leading(x, 2), {x.size(-1), weight.size(-1)}), bit(at::kFloat));
}

void accumulate_product(Call&, In x, In weight, InOut sum) {
  sum.add_(at::matmul(wide(x).mT(), wide(weight)));
}

const Operator kAtbLinear =
    detail::describe("atb::Linear", accumulation_results, accumulate_product, "(In x, In weight, InOut C)", false);

void adapt_linear(AtbArguments arguments, const atb::VariantPack& tensors) {
  arguments.add<In>(tensors.in[0]);
  arguments.add<In>(tensors.in[1]);
  arguments.add<InOut>(tensors.out[0]);
}

void adapt_caching(AtbArguments arguments, const atb::VariantPack& tensors) {
  const bool is_in_place =
      tensors.in[2].on_device == tensors.out[0].on_device && tensors.in[3].on_device == tensors.out[1].on_device;
  TORCH_CHECK(is_in_place, note_gap("writing other caches than those that are read is not simulated"));
  arguments.add<Copied<In>>(tensors.in[0]);
  arguments.add<Copied<InOut>>(tensors.out[0]);
  arguments.add<Index>(tensors.in[4]);
  arguments.add<Copied<In>>(tensors.in[1]);
  arguments.add<Copied<InOut>>(tensors.out[1]);
  arguments.add_absent(3);
  arguments.add_values("Norm", "None");
  for (int i = 0; i < 2; ++i) Parameter<Ints>::add(arguments.call, nullptr);
}

// The query is [batch, heads, features], and a cache [blocks, tokens of a block, heads, features].
void adapt_paged(const atb::infer::PagedAttentionParam& param, AtbArguments arguments,
                 const atb::VariantPack& tensors) {
  const atb::Tensor &lengths = tensors.in[4], &cache = tensors.in[1];
  TORCH_CHECK(lengths.on_host && lengths.desc.dtype == ACL_INT32, "context_lens must be an int32 tensor on the CPU");
  TORCH_CHECK(tensors.in[0].desc.rank == 3 && tensors.out[0].desc.rank == 3 && cache.desc.rank == 4 &&
                  tensors.in[2].desc.rank == 4,
              "the query and the output need 3 dimensions, and the caches 4");
  const auto step = [](const atb::Tensor& t) { return Shape{t.desc.sizes[0], 1, t.desc.sizes[1], t.desc.sizes[2]}; };
  const auto pages = [](const atb::Tensor& t) {
    return Shape{t.desc.sizes[0], t.desc.sizes[1], t.desc.sizes[2] * t.desc.sizes[3]};
  };
  arguments.add<In>(tensors.in[0], step(tensors.in[0]));
  for (const size_t i : {1, 2}) arguments.add<Gathered<Ins>>(tensors.in[i], pages(tensors.in[i]));
  arguments.add_absent(2);
  const auto* first = static_cast<const int32_t*>(lengths.on_host);
  arguments.call.add(Argument::Kind::kInts).ints.assign(first, first + lengths.bytes / sizeof(int32_t));
  arguments.add_absent(7);
  arguments.add<OptionalIn>(tensors.in[3]);
  arguments.add_absent(1);
  arguments.add_values(int64_t{param.heads}, double{param.scale}, "BSND", int64_t{param.shared_heads},
                       cache.desc.sizes[1], int64_t{0});
  arguments.add<Out>(tensors.out[0], step(tensors.out[0]));
}

}  // namespace
}  // namespace npusim

#pragma GCC visibility push(default)
namespace atb {

using npusim::AtbOperation;
using npusim::find_operator;
using npusim::say_not_simulated;

uint64_t Utils::GetTensorSize(const Tensor& tensor) {
  const auto count = c10::multiply_integers(npusim::AtbArguments::sizes_of(tensor));
  return count * c10::elementSize(npusim::scalar_type(tensor.desc.dtype));
}

Status CreateContext(Context** context) {
  *context = new Context();
  return 0;
}

Status DestroyContext(Context* context) {
  delete context;
  return 0;
}

Status DestroyOperation(Operation* operation) {
  delete operation;
  return 0;
}

template <>
Status CreateOperation(const infer::LinearParam& param, Operation** operation) {
  if (!param.transposes_first || param.transposes_second || param.has_bias || !param.accumulates ||
      param.result_dtype != ACL_DT_UNDEFINED)
    return say_not_simulated("Linear, other than for _npu_matmul_add_fp32,");
  *operation = new AtbOperation(npusim::kAtbLinear, 3, 1, npusim::adapt_linear);
  return 0;
}

template <>
Status CreateOperation(const infer::ReshapeAndCacheParam& param, Operation** operation) {
  if (param.compression || param.cache_kind)
    return say_not_simulated("ReshapeAndCache, other than for two plain caches,");
  *operation = new AtbOperation(*find_operator("aclnnScatterPaKvCache"), 5, 2, npusim::adapt_caching);
  return 0;
}

template <>
Status CreateOperation(const infer::PagedAttentionParam& param, Operation** operation) {
  if (param.mask_type || param.has_batch_status || param.quantization || param.has_quantization_offset ||
      param.compression || param.calculation || param.scaling || param.layout || param.latent_width) {
    return say_not_simulated("PagedAttention, other than for _npu_paged_attention,");
  }
  *operation =
      new AtbOperation(*find_operator("aclnnIncreFlashAttentionV4"), 5, 1, std::bind_front(npusim::adapt_paged, param));
  return 0;
}

#define ATB_ABSENT(name)                                           \
  template <>                                                      \
  Status CreateOperation(const infer::name##Param&, Operation**) { \
    return say_not_simulated(#name);                               \
  }

ATB_ABSENT(Elewise)
ATB_ABSENT(GroupTopk)
ATB_ABSENT(RmsNorm)
ATB_ABSENT(Rope)
ATB_ABSENT(SelfAttention)

}  // namespace atb
#pragma GCC visibility pop
