#pragma once

#include "sim/runtime/work.h"

namespace npusim {

// A copy of raw bytes.
class Copy final : public Work {
 public:
  Copy(const char* name, Span dst, Span src) : dst(std::move(dst)), src(std::move(src)), name_(name) {}

  std::string name() const override { return name_; }
  Touches touches() const override { return {{src, Access::kRead}, {dst, Access::kWrite}}; }
  void run(Stream*) override;

  const Span dst, src;

 private:
  const char* name_;
};

}  // namespace npusim
