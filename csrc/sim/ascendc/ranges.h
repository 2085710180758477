#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace npusim::ascendc {

// A set of bytes, kept as ranges [begin, end) that neither overlap nor meet.
class Ranges {
 public:
  bool empty() const { return ends_.empty(); }
  size_t size() const { return ends_.size(); }
  auto begin() const { return ends_.begin(); }
  auto end() const { return ends_.end(); }

  void add(int64_t begin, int64_t end) {
    if (begin >= end) return;
    auto next = ends_.upper_bound(begin);
    const bool continues = next != ends_.begin() && std::prev(next)->second >= begin;
    int64_t& joined = continues ? std::prev(next)->second : ends_.emplace_hint(next, begin, end)->second;
    joined = std::max(joined, end);
    for (; next != ends_.end() && next->first <= joined; next = ends_.erase(next))
      joined = std::max(joined, next->second);
  }

  void remove(int64_t begin, int64_t end) {
    if (begin >= end) return;
    for (auto at = first_after(begin); at != ends_.end() && at->first < end;) {
      if (at->second > end) ends_.emplace(end, at->second);
      if (at->first < begin) {
        at->second = begin;
        ++at;
      } else {
        at = ends_.erase(at);
      }
    }
  }

  // Calls visit(begin, end) on what lies within the range.
  template <class Visit>
  void within(int64_t begin, int64_t end, Visit visit) {
    for (auto at = first_after(begin); begin < end && at != ends_.end() && at->first < end; ++at)
      visit(std::max(at->first, begin), std::min(at->second, end));
  }

 private:
  std::map<int64_t, int64_t>::iterator first_after(int64_t offset) {
    const auto above = ends_.upper_bound(offset);
    return above != ends_.begin() && std::prev(above)->second > offset ? std::prev(above) : above;
  }

  std::map<int64_t, int64_t> ends_;
};

}  // namespace npusim::ascendc
