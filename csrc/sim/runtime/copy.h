#pragma once

#include "sim/runtime/work.h"

namespace npusim {

// A copy of raw bytes.
class Copy final : public Work {
 public:
  static constexpr Kind kKind = Kind::kCopy;

  Copy(const char* name, Span dst, Span src) : dst(std::move(dst)), src(std::move(src)), name_(name) {}

  Kind kind() const override { return kKind; }
  std::string name() const override { return name_; }
  Touches touches() const override { return {{src, Access::kRead}, {dst, Access::kWrite}}; }
  void run(Stream*) override;

  const Span dst, src;

 private:
  const char* name_;
};

// One value for each of some bytes.
class Fill final : public Work {
 public:
  static constexpr Kind kKind = Kind::kFill;

  Fill(const char* name, Span dst, uint8_t value) : dst(std::move(dst)), value(value), name_(name) {}

  Kind kind() const override { return kKind; }
  std::string name() const override { return name_; }
  Touches touches() const override { return {{dst, Access::kWrite}}; }
  void run(Stream*) override;

  const Span dst;
  const uint8_t value;

 private:
  const char* name_;
};

}  // namespace npusim
