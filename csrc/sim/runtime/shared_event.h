// An event that several processes record and wait for.
#pragma once

#include "sim/runtime/record.h"

namespace npusim {

class SharedEvent {
 public:
  // One that has not been recorded, and one that another process has made.
  SharedEvent();
  explicit SharedEvent(std::string_view key);

  std::string key() const;

  // Makes a record of this process's the latest.
  void publish(const RecordPtr& record);

  // Whichever process made it. Null if there is none.
  RecordPtr latest();

 private:
  const std::shared_ptr<SharedRegion> region_;

  // The latest that this process knows of, under the region's lock.
  uint64_t number_ = 0;
  RecordPtr record_;
};

}  // namespace npusim
