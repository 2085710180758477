#pragma once

namespace npusim {

// Note [The simulator's state is never destroyed]
// Clients call in from their own static destructors and from threads that outlive main(), so every global here is
// allocated once and left to the operating system.
template <class T>
T& global() {
  static T& instance = *new T();
  return instance;
}

}  // namespace npusim
