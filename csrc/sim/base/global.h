#pragma once

#include <type_traits>

namespace npusim {

namespace detail {

template <class T>
[[gnu::noinline]] T& make_global() {
  return *new T();
}

}  // namespace detail

// Note [The simulator's state is never destroyed]
// Clients call in from their own static destructors and from threads that outlive main(), so a global that has a
// destructor is allocated once and left to the operating system.
template <class T>
[[gnu::always_inline]] inline T& global() {
  if constexpr (std::is_trivially_destructible_v<T>) {
    static T instance{};
    return instance;
  } else {
    static T& instance = detail::make_global<T>();
    return instance;
  }
}

}  // namespace npusim
