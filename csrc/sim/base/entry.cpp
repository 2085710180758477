#include "sim/base/entry.h"

const char* aclGetRecentErrMsg() {
  npusim::entry(__func__, [] {});
  return npusim::take_recent_message();
}
