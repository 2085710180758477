// Describes a kernel to the simulator, and launches one from host code in the same file.
#pragma once

#include "../npusim_kernel.h"
#include "language.h"

namespace npusim::ascendc {

template <class T>
constexpr char letter_of() {
  if (std::is_pointer_v<T>) return std::is_const_v<std::remove_pointer_t<T>> ? 'c' : 'p';
  if (std::is_same_v<T, bool>) return 'b';
  if (std::is_same_v<T, bfloat16_t>) return 'g';
  if (kIsFloat<T>) return 'f';
  if (std::is_unsigned_v<T>) return 'u';
  return std::is_integral_v<T> || std::is_enum_v<T> ? 'i' : 's';
}

// The value of Kernel::parameters.
template <class... Parameters>
struct Words {
  constexpr Words() { (add(letter_of<Parameters>(), sizeof(Parameters)), ...); }

  constexpr void add(char letter, size_t bytes) {
    if (size) text[size++] = ' ';
    text[size++] = letter;
    size_t unit = 1;
    while (unit * 10 <= bytes) unit *= 10;
    for (; unit; unit /= 10) text[size++] = static_cast<char>('0' + bytes / unit % 10);
  }

  char text[12 * sizeof...(Parameters) + 1] = {};
  size_t size = 0;
};

template <class... Parameters>
struct Entry {
  static constexpr Words<std::decay_t<Parameters>...> kWords{};

  static void enter(const Kernel& kernel, Core& core, void* const* values) {
    t_core = &core;
    call(reinterpret_cast<void (*)(Parameters...)>(kernel.function), values, std::index_sequence_for<Parameters...>());
  }

  template <size_t... kIndex>
  static void call(void (*function)(Parameters...), [[maybe_unused]] void* const* values,
                   std::index_sequence<kIndex...>) {
    function(*static_cast<std::decay_t<Parameters>*>(values[kIndex])...);
  }
};

template <class... Parameters>
Kernel describe(const char* name, void (*function)(Parameters...), const char* file, int line) {
  using Own = Entry<Parameters...>;
  return {NPUSIM_KERNEL_VERSION, name, file, line, reinterpret_cast<void (*)()>(function), Own::enter,
          Own::kWords.text};
}

template <class Parameter, class Value>
Parameter converted(const Value& value) {
  if constexpr (std::is_pointer_v<Parameter> && std::is_pointer_v<std::decay_t<Value>>) {
    return static_cast<Parameter>(const_cast<void*>(static_cast<const void*>(value)));
  } else {
    return static_cast<Parameter>(value);
  }
}

template <class T>
Argument argument_of(const T& value) {
  if constexpr (std::is_pointer_v<T>) {
    return {letter_of<T>() == 'c' ? Argument::kInput : Argument::kPointer, value};
  } else {
    return {Argument::kValue, &value, sizeof(T)};
  }
}

template <class... Values>
int launch_values(const Kernel& kernel, uint32_t blocks, void* stream, const Values&... values) {
  const Argument arguments[] = {argument_of(values)..., Argument{}};
  const Launch launch{&kernel, blocks, arguments, sizeof...(Values)};
  return npusimLaunchAscendC(&launch, stream);
}

// name<<<blocks, nullptr, stream>>>(values...). It gives an aclError.
template <class... Parameters, class... Values>
int launch(const char* name, void (*function)(Parameters...), uint32_t blocks, void* stream, const Values&... values) {
  static_assert(sizeof...(Parameters) == sizeof...(Values), "the launch has not one argument for each parameter");
  return launch_values(describe(name, function, "", 0), blocks, stream, converted<std::decay_t<Parameters>>(values)...);
}

// The same, through a lambda with no captures, for a kernel whose overload or template arguments are to be deduced.
template <class Lambda, class... Values, class = std::enable_if_t<std::is_class_v<Lambda>>>
int launch(const char* name, Lambda lambda, uint32_t blocks, void* stream, Values... values) {
  return launch(name, static_cast<void (*)(Values...)>(lambda), blocks, stream, values...);
}

}  // namespace npusim::ascendc
