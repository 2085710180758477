#pragma once

#include <algorithm>
#include <map>

namespace npusim {

// A value for some of the bytes of an allocation, kept as disjoint ranges [begin, end).
template <class T>
class IntervalMap {
 public:
  bool empty() const { return pieces_.empty(); }

  void assign(size_t begin, size_t end, T value) {
    erase(begin, end);
    pieces_.emplace(begin, Piece{end, std::move(value)});
  }

  void erase(size_t begin, size_t end) {
    erase_if(begin, end, [](const T&) { return true; });
  }

  template <class Predicate>
  void erase_if(size_t begin, size_t end, Predicate&& predicate) {
    for (auto at = first_after(begin); at != pieces_.end() && at->first < end;) {
      Piece& piece = at->second;
      if (!predicate(piece.value)) {
        ++at;
        continue;
      }
      if (piece.end > end) pieces_.emplace(end, piece);
      piece.end = begin;
      at = at->first < begin ? std::next(at) : pieces_.erase(at);
    }
  }

  // Calls visit(begin, end, value) on what lies within the range, until one returns true.
  template <class Visit>
  bool any(size_t begin, size_t end, Visit&& visit) {
    for (auto at = first_after(begin); at != pieces_.end() && at->first < end; ++at) {
      if (visit(std::max(at->first, begin), std::min(at->second.end, end), at->second.value)) return true;
    }
    return false;
  }

  template <class Visit>
  void for_each(size_t begin, size_t end, Visit&& visit) {
    any(begin, end, [&](size_t first, size_t last, T& value) {
      visit(first, last, value);
      return false;
    });
  }

 private:
  struct Piece {
    size_t end;
    T value;
  };

  auto first_after(size_t offset) {
    const auto above = pieces_.upper_bound(offset);
    return above != pieces_.begin() && std::prev(above)->second.end > offset ? std::prev(above) : above;
  }

  std::map<size_t, Piece> pieces_;
};

}  // namespace npusim
