#pragma once

#include <algorithm>
#include <climits>
#include <cstring>
#include <initializer_list>
#include <string_view>

namespace file_guard {

// Text on the stack. What does not fit makes it too long for the kernel, which then refuses it.
class Path {
 public:
  Path() { text_[0] = 0; }
  Path(std::initializer_list<std::string_view> parts) : Path() {
    for (const std::string_view part : parts) append(part);
  }
  Path(const Path& other) : Path({other.view()}) {}
  Path& operator=(const Path& other) {
    std::memmove(text_, other.text_, other.size_);
    resize(other.size_);
    return *this;
  }

  void append(std::string_view part) {
    const size_t size = std::min(part.size(), PATH_MAX - size_);
    std::memcpy(text_ + size_, part.data(), size);
    resize(size_ + size);
  }

  void append_number(unsigned long number) {
    if (number >= 10) append_number(number / 10);
    append({&"0123456789"[number % 10], 1});
  }

  void resize(size_t size) {
    size_ = size;
    text_[size] = 0;
  }
  char* data() { return text_; }
  size_t size() const { return size_; }
  std::string_view view() const { return {text_, size_}; }

  // The root is kept as no text, so that a slash and a name can follow any folder.
  const char* c_str() const { return size_ ? text_ : "/"; }

  std::string_view parent() const { return {text_, size_ ? view().rfind('/') : 0}; }

 private:
  char text_[PATH_MAX + 1];
  size_t size_ = 0;
};

inline std::string_view after(std::string_view text, size_t count) {
  text.remove_prefix(std::min(count, text.size()));
  return text;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline Path path_of_descriptor(int descriptor) {
  Path path{"/proc/self/fd/"};
  path.append_number(descriptor);
  return path;
}

}  // namespace file_guard
