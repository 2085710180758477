#include "sim/runtime/shared_region.h"

#include <pthread.h>

#include <cinttypes>
#include <cstring>
#include <mutex>
#include <random>

#include "sim/base/error.h"
#include "sim/base/global.h"
#include "sim/runtime/cards.h"

namespace npusim {

struct SharedRegion::Header {
  std::atomic<Content> content;  // 0 once it is withdrawn
  uint64_t nonce;                // tells it from one that an earlier process of the same id made
  uint64_t machine;
  uint64_t size;
  bool is_for_all;
  std::array<int32_t, 1024> admitted;
  pthread_mutex_t mutex;
  alignas(64) char state[kStateBytes];
  alignas(64) char note[kNoteBytes];
};

namespace {

constexpr const char* kSharedLabel = "npu-shared";
constexpr const char* kKeyFormat = "npusim-%" PRIx64 "-%" PRIx64;

// A region is a header of one unit, and then its bytes. What is not written takes no memory.
constexpr uint64_t kUnitBytes = uint64_t{2} << 20;

struct RegionNumber {
  uint64_t unit : 26;
  uint64_t descriptor : 16;
  uint64_t process : 22;
};

off_t offset_of(uint64_t number) {
  return static_cast<off_t>(std::bit_cast<RegionNumber>(number).unit * kUnitBytes);
}

uint64_t units_for(size_t size) {
  return 1 + (size + kUnitBytes - 1) / kUnitBytes;
}

void expect_of_host(bool has_worked, const char* what) {
  SIM_CHECK(has_worked, ACL_ERROR_RT_DRV_INTERNAL_ERROR, "the host cannot ", what,
            " memory that processes share: ", std::strerror(errno));
}

void* map_shared(const ascend::File& file, off_t offset, size_t size) {
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file.get(), offset);
  expect_of_host(bytes != MAP_FAILED, "map");
  return bytes;
}

// This process's file.
class Arena {
 public:
  // The file, and the number of a region that has never been used.
  std::pair<ascend::RemoteFile, uint64_t> extend(size_t size) {
    const std::lock_guard lock(mutex_);
    const uint64_t units = units_for(size);
    if (next_.process != static_cast<uint64_t>(getpid()) || next_.unit + units >= 1 << 26 || !where_.open()) renew();
    const RegionNumber number = next_;
    expect_of_host(ftruncate(number.descriptor, static_cast<off_t>((number.unit + units) * kUnitBytes)) == 0, "grow");
    next_.unit += units;
    return {where_, std::bit_cast<uint64_t>(number)};
  }

 private:
  void renew() {
    ascend::File file = ascend::File::create(kSharedLabel);
    if (file.get() >= 1 << 16) errno = EMFILE;
    expect_of_host(file && file.get() < 1 << 16, "make");
    where_ = ascend::RemoteFile::of(file);
    next_ = {
        .unit = 0, .descriptor = static_cast<uint64_t>(file.release()), .process = static_cast<uint64_t>(getpid())};
  }

  std::mutex mutex_;
  ascend::RemoteFile where_;
  RegionNumber next_{};
};

}  // namespace

SharedRegion::SharedRegion(ascend::RemoteFile where, const ascend::File& file, uint64_t number)
    : where_(std::move(where)),
      number_(number),
      header_(static_cast<Header*>(map_shared(file, offset_of(number), sizeof(Header)))) {
  static_assert(sizeof(Header) <= kUnitBytes);
}

SharedRegion::~SharedRegion() {
  const uint64_t units = units_for(size());
  if (bytes_) munmap(bytes_, mapped_size_);
  munmap(header_, sizeof(Header));
  const ascend::File file = where_.open();
  if (!file || !file.try_lock(F_WRLCK, offset_of(number_))) return;
  std::ignore = fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_of(number_),
                          static_cast<off_t>(units * kUnitBytes));
}

void SharedRegion::map_bytes(const ascend::File& file) {
  mapped_size_ = size();
  if (mapped_size_) bytes_ = static_cast<char*>(map_shared(file, offset_of(number_) + kUnitBytes, mapped_size_));
}

std::shared_ptr<SharedRegion> SharedRegion::create(Content content, size_t size, bool is_for_all) {
  const auto [where, number] = global<Arena>().extend(size);
  const ascend::File file = where.open();
  expect_of_host(file && file.try_lock(F_RDLCK, offset_of(number)), "lock");
  const std::shared_ptr<SharedRegion> region(new SharedRegion(where, file, number));
  Header& header = *region->header_;
  std::random_device random;
  header.nonce = std::uniform_int_distribution<uint64_t>()(random);
  header.machine = machine_id();
  header.size = size;
  header.is_for_all = is_for_all;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&header.mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
  region->map_bytes(file);
  header.content = content;
  return region;
}

std::shared_ptr<SharedRegion> SharedRegion::open(Content content, std::string_view key) {
  uint64_t number = 0, nonce = 0;
  SIM_CHECK(std::sscanf(std::string(key).c_str(), kKeyFormat, &number, &nonce) == 2, ACL_ERROR_RT_PARAM_INVALID,
            "the handle is not one that this runtime gave out");
  return open(content, number, &nonce);
}

std::shared_ptr<SharedRegion> SharedRegion::open(Content content, uint64_t number) {
  return open(content, number, nullptr);
}

std::shared_ptr<SharedRegion> SharedRegion::open(Content content, uint64_t number, const uint64_t* nonce) {
  const auto parts = std::bit_cast<RegionNumber>(number);
  const int owner = parts.process;
  const std::string path = ascend::path_of_descriptor(owner, parts.descriptor);
  const ascend::File file(ascend::has_label(path, kSharedLabel) ? ::open(path.c_str(), O_RDWR | O_CLOEXEC) : -1);
  struct stat status{};
  SIM_CHECK(file && fstat(file.get(), &status) == 0 && offset_of(number) < status.st_size, ACL_ERROR_RT_PARAM_INVALID,
            "the handle is from process ", owner,
            ", which has ended or is another user's. The sender has to live until the receiver has opened it");

  // Only a region that is whole gets an object, whose end gives pages back.
  const bool is_locked = file.try_lock(F_RDLCK, offset_of(number));
  const auto unmap = [](Header* mapped) { munmap(mapped, sizeof(Header)); };
  const std::unique_ptr<Header, decltype(unmap)> header(
      static_cast<Header*>(map_shared(file, offset_of(number), sizeof(Header))));
  SIM_CHECK(is_locked && header->content == content && (!nonce || header->nonce == *nonce) &&
                header->size <= status.st_size - offset_of(number) - kUnitBytes,
            ACL_ERROR_RT_PARAM_INVALID, describe_process(owner), " has freed the ",
            content == Content::kEvent ? "event" : "memory",
            " that the handle names. The sender has to keep it until the receiver has opened it");
  SIM_CHECK(header->machine == machine_id(), ACL_ERROR_RT_PARAM_INVALID, "the handle is from ", describe_process(owner),
            ", which is not part of this run. Each run has a machine of its own: start both processes in one");
  SIM_CHECK(header->is_for_all || std::ranges::count(header->admitted, getpid()), ACL_ERROR_RT_PARAM_INVALID,
            describe_process(owner), " has not named this process as one that may open the handle");
  const std::shared_ptr<SharedRegion> region(new SharedRegion({path, status.st_ino}, file, number));
  region->map_bytes(file);
  return region;
}

std::string SharedRegion::key() const {
  char text[64];
  std::snprintf(text, sizeof(text), kKeyFormat, number_, header_->nonce);
  return text;
}

size_t SharedRegion::size() const {
  return header_->size;
}

void SharedRegion::admit(std::span<const int32_t> processes) {
  const std::lock_guard held(*this);
  for (const int32_t process : processes) {
    const auto place = std::ranges::find_if(header_->admitted, [&](int32_t each) { return !each || each == process; });
    SIM_CHECK(place != header_->admitted.end(), ACL_ERROR_RT_PARAM_INVALID, "at most ", header_->admitted.size(),
              " processes can be named");
    *place = process;
  }
}

// A forked child has its parent's regions too.
void SharedRegion::withdraw() {
  if (std::bit_cast<RegionNumber>(number_).process == static_cast<uint64_t>(getpid())) header_->content = Content{};
}

void SharedRegion::lock() {
  if (pthread_mutex_lock(&header_->mutex) == EOWNERDEAD) pthread_mutex_consistent(&header_->mutex);
}

void SharedRegion::unlock() {
  pthread_mutex_unlock(&header_->mutex);
}

void* SharedRegion::state_bytes() const {
  return header_->state;
}

void* SharedRegion::note_bytes() const {
  return header_->note;
}

}  // namespace npusim
