#include "sim/hccl/header.h"

#include "sim/aclnn/descriptors.h"
#include "sim/base/entry.h"
#include "sim/base/findings.h"

namespace npusim::hccl {
namespace {

const char* word_before_root(Kind kind) {
  if (kind == Kind::kSend) return "to";
  return kind == Kind::kRecv ? "from" : "root";
}

}  // namespace

const char* Header::name() const {
  constexpr const char* kNames[] = {"HcclAllReduce", "HcclReduce",  "HcclReduceScatter", "HcclBroadcast",
                                    "HcclAllGather", "HcclScatter", "HcclAlltoAll",      "HcclAlltoAllV",
                                    "HcclBarrier",   "HcclSend",    "HcclRecv",          "a fused operator"};
  return kNames[static_cast<size_t>(kind)];
}

const char* Header::reduction() const {
  constexpr const char* kOps[] = {"sum", "product", "max", "min"};
  return kOps[op];
}

std::string Header::describe() const {
  std::vector<std::string> parts;
  if (dtype != kNone) parts.push_back((count == kNone ? "" : c10::str(count, " x ")) + dtype_name(scalar_type(dtype)));
  if (op != kNone) parts.emplace_back(reduction());
  if (root != kNone) parts.push_back(c10::str(word_before_root(kind), " ", root));
  return c10::str(name(), "(", c10::Join(", ", parts), ")");
}

at::Tensor Header::pack() const {
  const at::Tensor words = at::empty({sizeof(Header) / sizeof(int64_t)}, at::kLong);
  std::memcpy(words.mutable_data_ptr(), this, sizeof(Header));
  return words;
}

Header Header::unpack(const at::Tensor& words) {
  Header header{};
  std::memcpy(static_cast<void*>(&header), words.const_data_ptr(), sizeof(Header));
  return header;
}

at::ScalarType scalar_type(int64_t dtype) {
  using enum at::ScalarType;
  constexpr at::ScalarType kTypes[] = {Char,   Short, Int,    Half,   Float,  Long,
                                       UInt64, Byte,  UInt16, UInt32, Double, BFloat16};
  SIM_CHECK(dtype >= 0 && dtype < std::ssize(kTypes), HCCL_E_PARA,
            note_gap("HcclDataType ", dtype, " is not simulated"));
  return kTypes[dtype];
}

}  // namespace npusim::hccl
