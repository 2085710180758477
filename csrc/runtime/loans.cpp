#include "runtime/loans.h"

#include <c10/util/Exception.h>

#include <atomic>
#include <cstring>
#include <sstream>

#include "ascend/unnamed_file.h"

namespace npu {
namespace {

constexpr const char* kLoansLabel = "npu-loans";

// A child that is forked after this has been made cannot use a device, so it is always this process's own.
const ascend::RemoteFile& loans_file() {
  static const auto& where = *[] {
    ascend::File file = ascend::File::create(kLoansLabel);
    TORCH_CHECK(file, "cannot share npu memory: ", std::strerror(errno));
    auto* kept = new ascend::RemoteFile(ascend::RemoteFile::of(file));
    file.release();
    return kept;
  }();
  return where;
}

}  // namespace

Loan new_loan() {
  static std::atomic<int64_t> count{0};
  return {c10::str(loans_file().path, " ", loans_file().inode), count++};
}

bool is_returned(int64_t number) {
  const ascend::File file = loans_file().open();
  char is_received = 0;
  return pread(file.get(), &is_received, 1, number) == 1 && is_received && !file.is_locked_against(F_WRLCK, number);
}

std::shared_ptr<void> borrow(const Loan& loan) {
  ascend::RemoteFile where;
  std::istringstream(loan.lender) >> where.path >> where.inode;
  if (!ascend::has_label(where.path, kLoansLabel)) return nullptr;
  const ascend::File file = where.open();
  if (!file.try_lock(F_RDLCK, loan.number)) return nullptr;
  std::shared_ptr<void> lock = file.keep_locks();
  return lock && pwrite(file.get(), "\1", 1, loan.number) == 1 ? lock : nullptr;
}

}  // namespace npu
