// The frame of every C entry point: exceptions become a status and a message, and the call is traced.
#pragma once

#include "ascend/npusim.h"
#include "sim/base/error.h"
#include "sim/base/global.h"
#include "sim/base/trace.h"

namespace npusim {

template <class Body>
C10_ALWAYS_INLINE int entry(const char* call, Body&& body) noexcept {
  int status = ACL_SUCCESS;
  try {
    body();
  } catch (...) {
    status = report(call, current_error(ACL_ERROR_INTERNAL_ERROR));
  }
  if (trace::enabled()) trace::write(call, status);
  return status;
}

}  // namespace npusim
