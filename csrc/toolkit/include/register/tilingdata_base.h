// Tiling data: the struct that a tiling function fills and a kernel reads.
//
// The host's class records its fields as it is constructed. From that record, `op build` writes the kernel's struct,
// and SaveToBuffer writes that struct's bytes. Each field has its natural alignment, and each struct is aligned to 8
// bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "graph/types.h"

namespace npusim::host {

// The kernel does not see the host's aliases and enums.
template <class T>
std::string kernel_type() {
  if constexpr (std::is_enum_v<T>) {
    return kernel_type<std::underlying_type_t<T>>();
  } else {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "a field of tiling data is a number");
    if (std::is_same_v<T, bool>) return "bool";
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
    return (std::is_signed_v<T> ? "int" : "uint") + std::to_string(sizeof(T) * 8) + "_t";
  }
}

}  // namespace npusim::host

namespace optiling {

class TilingDef {
 public:
  struct FieldRecord {
    std::string type;
    const char* name;
    size_t count;     // 0 unless it is an array
    size_t bytes;     // in the kernel's struct
    size_t offset;    // there
    ptrdiff_t place;  // in this object
    bool is_struct;
  };

  size_t GetDataSize() const { return _aligned(end_ ? end_ : 1, 8); }

  void SaveToBuffer(void* buffer, size_t capacity) const {
    if (!buffer || capacity < GetDataSize()) {
      throw std::length_error(std::string(name_) + " takes " + std::to_string(GetDataSize()) +
                              " bytes, but its buffer has " + std::to_string(buffer ? capacity : 0));
    }
    std::memset(buffer, 0, GetDataSize());
    for (const FieldRecord& field : fields_) {
      char* const target = static_cast<char*>(buffer) + field.offset;
      if (field.is_struct) {
        _nested(field).SaveToBuffer(target, field.bytes);
      } else {
        std::memcpy(target, reinterpret_cast<const char*>(this) + field.place, field.bytes);
      }
    }
  }

  const char* _name() const { return name_; }
  const std::vector<FieldRecord>& _fields() const { return fields_; }
  const TilingDef& _nested(const FieldRecord& field) const {
    return *reinterpret_cast<const TilingDef*>(reinterpret_cast<const char*>(this) + field.place);
  }

 protected:
  explicit TilingDef(const char* name) : name_(name) {}

  template <class T>
  bool _add(const char* name, const T* items, size_t count) {
    return add({npusim::host::kernel_type<T>(), name, count, sizeof(T) * (count ? count : 1), _aligned(end_, sizeof(T)),
                place_of(items), false});
  }

  bool _add_struct(const char* name, const TilingDef& nested) {
    return add({nested._name(), name, 0, nested.GetDataSize(), _aligned(end_, 8), place_of(&nested), true});
  }

 private:
  static size_t _aligned(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

  ptrdiff_t place_of(const void* member) const {
    return static_cast<const char*>(member) - reinterpret_cast<const char*>(this);
  }

  bool add(const FieldRecord& field) {
    fields_.push_back(field);
    end_ = field.offset + field.bytes;
    return true;
  }

  const char* name_;
  std::vector<FieldRecord> fields_;
  size_t end_ = 0;
};

}  // namespace optiling

namespace npusim::host {

// By the operator's name, which may have a tiling key after an underscore.
inline std::map<std::string, std::shared_ptr<optiling::TilingDef>>& tiling_classes() {
  static std::map<std::string, std::shared_ptr<optiling::TilingDef>> classes;
  return classes;
}

template <class Class>
bool add_tiling_class(const char* name) {
  return tiling_classes().emplace(name, std::make_shared<Class>()).second;
}

}  // namespace npusim::host

#define BEGIN_TILING_DATA_DEF(Class)           \
  class Class : public ::optiling::TilingDef { \
   public:                                     \
    Class() : TilingDef(#Class) {}

#define TILING_DATA_FIELD_DEF(Type, name)                 \
  Type name##_value_{};                                   \
  bool name##_is_added_ = _add(#name, &name##_value_, 0); \
  void set_##name(Type value) {                           \
    name##_value_ = value;                                \
  }                                                       \
  Type get_##name() const {                               \
    return name##_value_;                                 \
  }

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)            \
  Type name##_value_[count]{};                                  \
  bool name##_is_added_ = _add(#name, name##_value_, count);    \
  void set_##name(const Type* values) {                         \
    std::memmove(name##_value_, values, sizeof(name##_value_)); \
  }                                                             \
  Type* get_##name() {                                          \
    return name##_value_;                                       \
  }

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
  Type name;                                     \
  bool name##_is_added_ = _add_struct(#name, name);

#define END_TILING_DATA_DEF \
  }                         \
  ;

#define REGISTER_TILING_DATA_CLASS(Operator, Class) \
  [[maybe_unused]] static const bool npusim_tiling_of_##Operator = ::npusim::host::add_tiling_class<Class>(#Operator);
