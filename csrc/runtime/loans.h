// Note [Blocks on loan]
// A block that has been sent to another process is not reused until the receiver is done with it, even if its tensor is
// freed. Each loan is a byte of the lender's file: see Note [Files with no name]. A receiver locks the byte and sets
// it. The loan is over once it is set and no longer locked, so a receiver that is killed gives the block back too.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#pragma GCC visibility push(default)
namespace npu {

struct Loan {
  std::string lender;  // where its file is
  int64_t number = 0;
};

// The lender's side.
Loan new_loan();
bool is_returned(int64_t number);

// The loan lasts as long as the result. It is null if the lender is out of reach, and so cannot be told.
std::shared_ptr<void> borrow(const Loan& loan);

}  // namespace npu
#pragma GCC visibility pop
