// A call's attributes, which host code reads by position.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace gert {

class ContinuousVector {
 public:
  ContinuousVector(const void* data = nullptr, size_t size = 0) : data_(data), size_(size) {}

  size_t GetSize() const { return size_; }
  size_t GetCapacity() const { return size_; }
  const void* GetData() const { return data_; }

 private:
  const void* data_;
  size_t size_;
};

template <class T>
class TypedContinuousVector : public ContinuousVector {
 public:
  const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
};

// An Int is stored as int64_t, a Float as float and a Bool as bool. A pointer is to those bytes, whatever type is asked
// for, so that an Int can be read as int32_t.
class RuntimeAttrs {
 public:
  size_t GetAttrNum() const { return attributes_.size(); }

  // Null if there is no such attribute.
  template <class T>
  const T* GetAttrPointer(size_t index) const {
    if (index >= attributes_.size()) return nullptr;
    const Attribute& attribute = attributes_[index];
    if (std::is_base_of<ContinuousVector, T>::value != attribute.is_list) {
      throw std::invalid_argument(
          "attribute " + std::to_string(index) +
          (attribute.is_list ? " is a list, but is not read as one" : " is read as a list, but is not one"));
    }
    if (attribute.is_list) return reinterpret_cast<const T*>(&attribute.list);
    return reinterpret_cast<const T*>(attribute.words.data());
  }

  const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
  const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
  const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
  const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }

  const TypedContinuousVector<int64_t>* GetListInt(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
  }
  const TypedContinuousVector<float>* GetListFloat(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<float>>(index);
  }

  // For npusim/entry.h. Zeros follow the items, so a string ends.
  template <class T>
  void _add(const T* items, size_t count, bool is_list) {
    Attribute& attribute = attributes_.emplace_back();
    attribute.words.resize(count * sizeof(T) / sizeof(uint64_t) + 1);
    if (count) std::memcpy(attribute.words.data(), items, count * sizeof(T));
    attribute.list = {attribute.words.data(), count};
    attribute.is_list = is_list;
  }

 private:
  struct Attribute {
    std::vector<uint64_t> words;
    ContinuousVector list;
    bool is_list = false;
  };

  std::deque<Attribute> attributes_;
};

}  // namespace gert
