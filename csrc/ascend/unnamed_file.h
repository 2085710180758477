// Note [Files with no name]
// State that processes share lives in memory files that have no name. Their owner holds them open, and others reach
// them through /proc, which admits only the same user. The system frees one when its last holder ends, however that is.
//
// A lock on some bytes of such a file belongs to one opening of it. It lasts until that is closed and unmapped, so it
// shows that its holder is alive.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <utility>

namespace ascend {

// One opening of a file. It is false if that failed, and errno says why.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(other.release()) {}
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  static File create(const char* label) {
    File file(memfd_create(label, MFD_CLOEXEC));
    if (file) fchmod(file.get(), S_IRUSR | S_IWUSR);
    return file;
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  // `type` is F_RDLCK, F_WRLCK or F_UNLCK.
  bool try_lock(short type, off_t byte) const {
    struct flock range = one_byte(type, byte);
    return fcntl(descriptor_, F_OFD_SETLK, &range) == 0;
  }

  // Whether another opening holds a lock that would keep out one of this type.
  bool is_locked_against(short type, off_t byte) const {
    struct flock range = one_byte(type, byte);
    return fcntl(descriptor_, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
  }

  // Keeps them once the file is closed, or gives null. It is a mapping, which takes no descriptor, which the program
  // cannot close, and which a forked child does not get.
  std::shared_ptr<void> keep_locks() const {
    void* page = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, descriptor_, 0);
    if (page == MAP_FAILED) return nullptr;
    madvise(page, 1, MADV_DONTFORK);
    return {page, [owner = getpid()](void* kept) {
              if (getpid() == owner) munmap(kept, 1);
            }};
  }

 private:
  static struct flock one_byte(short type, off_t byte) {
    struct flock range{};
    range.l_type = type;
    range.l_start = byte;
    range.l_len = 1;
    return range;
  }

  int descriptor_;
};

inline std::string path_of_descriptor(pid_t process, int descriptor) {
  return "/proc/" + std::to_string(process) + "/fd/" + std::to_string(descriptor);
}

// It is opened for each use, since a program may close descriptors that it does not know.
struct RemoteFile {
  std::string path;
  ino_t inode = 0;

  static RemoteFile of(const File& own) {
    struct stat status{};
    fstat(own.get(), &status);
    return {path_of_descriptor(getpid(), own.get()), status.st_ino};
  }

  // Once the owner has ended, the path may lead to a file of a process that has been given its id.
  File open(int flags = O_RDWR) const {
    struct stat status{};
    const bool is_same = stat(path.c_str(), &status) == 0 && status.st_ino == inode;
    return File(is_same ? ::open(path.c_str(), flags | O_CLOEXEC) : -1);
  }
};

// Whether the path leads to a file that File::create() has made with this label. Any other is not to be opened.
inline bool has_label(const std::string& path, const std::string& label) {
  char target[128] = "";
  return readlink(path.c_str(), target, sizeof(target) - 1) > 0 && target == "/memfd:" + label + " (deleted)";
}

}  // namespace ascend
