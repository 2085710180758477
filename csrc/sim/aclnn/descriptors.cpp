#include "sim/aclnn/descriptors.h"

#include <c10/util/safe_numerics.h>
#include <c10/util/strides.h>

#include "sim/base/findings.h"
#include "sim/base/handles.h"

namespace npusim {
namespace {

constexpr uint64_t kMaxRank = 64;

template <class Handle>
struct Kind;

#define SIM_DESCRIPTOR(Handle, Contents, kKind)             \
  template <>                                               \
  struct Kind<Handle> {                                     \
    using Table = HandleTable<Contents, HandleKind::kKind>; \
    static constexpr const char* kName = #Handle;           \
  }

SIM_DESCRIPTOR(aclTensor, TensorDescriptor, kTensor);
SIM_DESCRIPTOR(aclScalar, c10::Scalar, kScalar);
SIM_DESCRIPTOR(aclIntArray, c10::DimVector, kIntArray);
SIM_DESCRIPTOR(aclBoolArray, c10::DimVector, kBoolArray);
SIM_DESCRIPTOR(aclFloatArray, std::vector<c10::Scalar>, kFloatArray);
SIM_DESCRIPTOR(aclTensorList, std::vector<const aclTensor*>, kTensorList);
SIM_DESCRIPTOR(aclScalarList, std::vector<const aclScalar*>, kScalarList);

template <class Handle>
auto& table() {
  return global<typename Kind<Handle>::Table>();
}

template <class Handle, class Initialize>
C10_ALWAYS_INLINE Handle* create(const char* call, Initialize&& initialize) {
  void* handle = nullptr;
  entry(call, [&] { handle = table<Handle>().create(initialize); });
  return static_cast<Handle*>(handle);
}

template <class Handle, class Item>
Handle* create_array(const char* call, const Item* items, uint64_t count) {
  return create<Handle>(call, [&](auto& slot) {
    SIM_CHECK(items || count == 0, ACLNN_ERR_PARAM_INVALID, "the items are null");
    slot.assign(items, items + count);
  });
}

// See Note [Failures are out of line].
[[noreturn]] C10_NOINLINE void throw_not_live(const void* handle, const char* kind) {
  SIM_CHECK(handle, ACLNN_ERR_PARAM_INVALID, "the ", kind, " is null");
  throw Error(ACLNN_ERR_PARAM_INVALID, c10::str(handle, " is not a live ", kind));
}

[[noreturn]] C10_NOINLINE void throw_unknown(aclDataType dtype) {
  throw Error(ACLNN_ERR_PARAM_INVALID, note_gap("aclDataType ", static_cast<int>(dtype), " is not simulated"));
}

template <class Handle>
const auto& contents_of(const Handle* handle) {
  const auto* contents = table<Handle>().peek(handle);
  if (!contents) throw_not_live(handle, Kind<Handle>::kName);
  return *contents;
}

template <class Handle>
void discard(const Handle* handle) {
  const auto discard_members = [](auto& contents) {
    if constexpr (std::is_same_v<Handle, aclTensorList> || std::is_same_v<Handle, aclScalarList>) {
      for (const auto* member : contents) discard(member);
    }
  };
  if (handle && !table<Handle>().destroy(handle, discard_members)) throw_not_live(handle, Kind<Handle>::kName);
}

template <class Handle>
aclnnStatus destroy(const char* call, const Handle* handle) {
  return entry(call, [&] { discard(handle); });
}

C10_ALWAYS_INLINE void set_shape(TensorDescriptor& view, size_t rank, const int64_t* sizes, const int64_t* strides) {
  if (view.sizes.size() != rank) {
    view.sizes.resize_for_overwrite(rank);
    view.strides.resize_for_overwrite(rank);
  }
  for (size_t d = 0; d < rank; ++d) {
    view.sizes[d] = sizes[d];
    view.strides[d] = strides[d];
  }
}

C10_NOINLINE void set_contiguous_shape(TensorDescriptor& view, c10::IntArrayRef sizes) {
  set_shape(view, sizes.size(), sizes.data(), c10::contiguous_strides(sizes).data());
}

int64_t product_of(c10::IntArrayRef storage_sizes) {
  int64_t product = 1;
  for (const int64_t size : storage_sizes) {
    SIM_CHECK(!c10::mul_overflows(product, size, &product), ACLNN_ERR_PARAM_INVALID, "the storage size overflows");
  }
  return product;
}

c10::ScalarType find_scalar_type(aclDataType dtype) {
  using enum c10::ScalarType;
  // clang-format off
  switch (dtype) {
    case ACL_FLOAT: return Float;
    case ACL_FLOAT16: return Half;
    case ACL_BF16: return BFloat16;
    case ACL_FLOAT8_E5M2: return Float8_e5m2;
    case ACL_FLOAT8_E4M3FN: return Float8_e4m3fn;
    case ACL_DOUBLE: return Double;
    case ACL_BOOL: return Bool;
    case ACL_INT8: return Char;
    case ACL_INT16: return Short;
    case ACL_INT32: return Int;
    case ACL_INT64: return Long;
    case ACL_UINT8: return Byte;
    case ACL_UINT16: return UInt16;
    case ACL_UINT32: return UInt32;
    case ACL_UINT64: return UInt64;
    case ACL_COMPLEX32: return ComplexHalf;
    case ACL_COMPLEX64: return ComplexFloat;
    case ACL_COMPLEX128: return ComplexDouble;
    default: return Undefined;
  }
  // clang-format on
}

c10::Scalar load_scalar(const void* value, c10::ScalarType type) {
  switch (type) {
#define SIM_LOAD(Type, name)  \
  case c10::ScalarType::name: \
    return *static_cast<const Type*>(value);
    AT_FORALL_SCALAR_TYPES_WITH_COMPLEX(SIM_LOAD)
    SIM_LOAD(uint16_t, UInt16)
    SIM_LOAD(uint32_t, UInt32)
    SIM_LOAD(uint64_t, UInt64)
#undef SIM_LOAD
    default:
      throw Error(ACLNN_ERR_PARAM_INVALID, c10::str("a scalar cannot be ", type));
  }
}

}  // namespace

const TensorDescriptor& read(const aclTensor* tensor) {
  return contents_of(tensor);
}

const c10::Scalar& read(const aclScalar* scalar) {
  return contents_of(scalar);
}

const c10::DimVector& read(const aclIntArray* array) {
  return contents_of(array);
}

const c10::DimVector& read(const aclBoolArray* array) {
  return contents_of(array);
}

std::vector<c10::Scalar> read(const aclFloatArray* array) {
  return contents_of(array);
}

std::vector<c10::Scalar> read(const aclScalarList* list) {
  std::vector<c10::Scalar> values;
  for (const aclScalar* member : contents_of(list)) values.push_back(read(member));
  return values;
}

const std::vector<const aclTensor*>& read(const aclTensorList* list) {
  return contents_of(list);
}

void set_view_shape(const aclTensor* tensor, c10::IntArrayRef sizes) {
  table<aclTensor>().visit(tensor, [&](TensorDescriptor& slot) { set_contiguous_shape(slot, sizes); });
}

void set_matrices(const aclTensor* tensor, c10::IntArrayRef sizes) {
  table<aclTensor>().visit(tensor, [&](TensorDescriptor& slot) { slot.matrices.assign(sizes.begin(), sizes.end()); });
}

c10::ScalarType scalar_type(aclDataType dtype) {
  const c10::ScalarType type = find_scalar_type(dtype);
  if (type == c10::ScalarType::Undefined) throw_unknown(dtype);
  return type;
}

}  // namespace npusim

using namespace npusim;

aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType dtype, const int64_t* strides,
                           int64_t offset, aclFormat format, const int64_t* storage_sizes, uint64_t storage_rank,
                           void* data) {
  return create<aclTensor>(__func__, [&](TensorDescriptor& slot) {
    SIM_CHECK(rank <= kMaxRank && storage_rank <= kMaxRank, ACLNN_ERR_PARAM_INVALID, "a rank is over ", kMaxRank);
    SIM_CHECK((sizes || rank == 0) && (storage_sizes || storage_rank == 0), ACLNN_ERR_PARAM_INVALID, "sizes are null");
    if (strides) [[likely]] {
      set_shape(slot, rank, sizes, strides);
    } else {
      set_contiguous_shape(slot, {sizes, rank});
    }
    slot.storage_numel = product_of({storage_sizes, storage_rank});
    slot.offset = offset;
    slot.dtype = dtype;
    slot.format = format;
    if (format == kFractalNz) [[unlikely]] {
      slot.stored.assign(storage_sizes, storage_sizes + storage_rank);
      slot.matrices.clear();
    }
    slot.data = static_cast<const char*>(data);
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType dtype) {
  return create<aclScalar>(__func__, [&](c10::Scalar& slot) {
    SIM_CHECK_POINTER(value);
    slot = load_scalar(value, scalar_type(dtype));
  });
}

aclIntArray* aclCreateIntArray(const int64_t* items, uint64_t count) {
  return create_array<aclIntArray>(__func__, items, count);
}

aclFloatArray* aclCreateFloatArray(const float* items, uint64_t count) {
  return create_array<aclFloatArray>(__func__, items, count);
}

aclBoolArray* aclCreateBoolArray(const bool* items, uint64_t count) {
  return create_array<aclBoolArray>(__func__, items, count);
}

aclTensorList* aclCreateTensorList(const aclTensor* const* items, uint64_t count) {
  return create_array<aclTensorList>(__func__, items, count);
}

aclScalarList* aclCreateScalarList(const aclScalar* const* items, uint64_t count) {
  return create_array<aclScalarList>(__func__, items, count);
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  return destroy(__func__, tensor);
}

aclnnStatus aclDestroyScalar(const aclScalar* scalar) {
  return destroy(__func__, scalar);
}

aclnnStatus aclDestroyIntArray(const aclIntArray* array) {
  return destroy(__func__, array);
}

aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) {
  return destroy(__func__, array);
}

aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) {
  return destroy(__func__, array);
}

aclnnStatus aclDestroyTensorList(const aclTensorList* list) {
  return destroy(__func__, list);
}

aclnnStatus aclDestroyScalarList(const aclScalarList* list) {
  return destroy(__func__, list);
}

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** sizes, uint64_t* rank) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(sizes);
    SIM_CHECK_POINTER(rank);
    const c10::IntArrayRef shape = read(tensor).sizes;
    *rank = shape.size();
    *sizes = new int64_t[shape.size()];
    std::ranges::copy(shape, *sizes);
  });
}
