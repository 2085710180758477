// Views of on-chip memory and of global memory.
#pragma once

#include "language.h"

namespace AscendC {

enum class TPosition : int32_t { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, MAX };
using QuePosition = TPosition;

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

}  // namespace AscendC

namespace npusim::ascendc {

// An operator on whole tensors, which is computed when it is assigned. operators.h makes them.
struct Expression {
  void (*assign)(Local result, Local a, Local b, Site site);
  Local a, b;
};

// An assignment operator can have no default argument, but a conversion to its parameter can.
struct Assignment {
  Assignment(const Expression& expression, Site site = Site::here()) : expression(expression), site(site) {}

  Expression expression;
  Site site;
};

template <class T>
char* scalar_at(uint32_t address, bool writes, const char* name, Site site) {
  Core& own = core();
  if (own.is_checking || address > kLocalBytes - sizeof(T)) {
    begin(name, kScalar, site).will_use_scalar(address, sizeof(T), writes);
  }
  return own.registers.memory + address;
}

}  // namespace npusim::ascendc

namespace AscendC {

template <class T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() = default;
  explicit LocalTensor(sim::Local place) : place(place) {}
  LocalTensor(TPosition, uint32_t address, uint32_t count) : place{address, bytes(count)} {}

  T GetValue(uint32_t index, sim::Site site = sim::Site::here()) const {
    return sim::read_struct<T>(sim::scalar_at<T>(place.address + bytes(index), false, "GetValue", site));
  }

  template <class Value = T>
  void SetValue(uint32_t index, Value value, sim::Site site = sim::Site::here()) const {
    const T element = static_cast<T>(value);
    __builtin_memcpy(sim::scalar_at<T>(place.address + bytes(index), true, "SetValue", site), &element, sizeof(T));
  }

  T& operator()(uint32_t index, sim::Site site = sim::Site::here()) const {
    return *reinterpret_cast<T*>(sim::scalar_at<T>(place.address + bytes(index), true, "operator()", site));
  }

  LocalTensor operator[](uint32_t offset) const {
    const uint32_t skipped = bytes(offset);
    return LocalTensor({place.address + skipped, skipped < place.bytes ? place.bytes - skipped : 0, place.buffer});
  }

  void operator=(const sim::Assignment& from) const {
    from.expression.assign(place, from.expression.a, from.expression.b, from.site);
  }

  template <class Other>
  LocalTensor<Other> ReinterpretCast() const {
    return LocalTensor<Other>(place);
  }

  uint32_t GetSize() const { return static_cast<uint32_t>(uint64_t{place.bytes} * 8 / sim::kBits<T>); }
  uint32_t GetLength() const { return place.bytes; }
  void SetSize(uint32_t count) { place.bytes = bytes(count); }
  void SetBufferLen(uint32_t length) { place.bytes = length; }

  template <class Other>
  void SetAddrWithOffset(const LocalTensor<Other>& from, uint32_t offset) {
    place = from[offset].place;
  }

  // The host's address. What goes through it is not checked, so the tensor counts as written.
  uint64_t GetPhyAddr(uint32_t offset = 0, sim::Site site = sim::Site::here()) const {
    const sim::Local rest = (*this)[offset].place;
    sim::Core& core = sim::begin("GetPhyAddr", sim::kScalar, site);
    const uint32_t room = rest.address < sim::kLocalBytes ? sim::kLocalBytes - rest.address : rest.bytes;
    core.will_use_scalar(rest.address, sim::smaller(rest.bytes, room), true);
    return reinterpret_cast<uint64_t>(core.registers.memory + rest.address);
  }

  sim::Local place;

 private:
  static uint32_t bytes(uint32_t count) { return static_cast<uint32_t>(sim::bytes_of<T>(count)); }
};

template <class T>
class GlobalTensor {
 public:
  using PrimType = T;

  // A card does not hold a kernel to `count`, so the checks use it only if the launch gave no size.
  void SetGlobalBuffer(const T* pointer, uint64_t count = 0) {
    place = sim::core().find_global(pointer);
    if (count) place.declared_end = place.address + sim::bytes_of<T>(static_cast<int64_t>(count));
    count_ = count;
  }

  T GetValue(uint64_t index, sim::Site site = sim::Site::here()) const {
    std::remove_const_t<T> value;
    sim::begin("GetValue", sim::kScalar, site).read_global(&value, (*this)[index].place, sizeof(T));
    return value;
  }

  void SetValue(uint64_t index, T value, sim::Site site = sim::Site::here()) const {
    sim::begin("SetValue", sim::kScalar, site).write_global((*this)[index].place, &value, sizeof(T));
  }

  T& operator()(uint64_t index, sim::Site site = sim::Site::here()) const {
    return *reinterpret_cast<T*>(sim::begin("operator()", sim::kScalar, site).expose((*this)[index].place, sizeof(T)));
  }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest = *this;
    rest.place.address += sim::bytes_of<T>(static_cast<int64_t>(offset));
    rest.count_ = offset < count_ ? count_ - offset : 0;
    return rest;
  }

  template <class Other>
  GlobalTensor<Other> ReinterpretCast() const {
    GlobalTensor<Other> other;
    other.place = place;
    other.count_ = count_ * sim::kBits<T> / sim::kBits<Other>;
    return other;
  }

  T* GetPhyAddr(uint64_t offset = 0) const {
    return reinterpret_cast<T*>(sim::core().expose((*this)[offset].place, 0));
  }
  uint64_t GetSize() const { return count_; }

  template <auto...>
  void SetL2CacheHint(CacheMode) const {}

  sim::Global place;

 private:
  template <class>
  friend class GlobalTensor;

  uint64_t count_ = 0;
};

}  // namespace AscendC
