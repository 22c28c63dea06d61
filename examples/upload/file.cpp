#include "file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "errors.hpp"

namespace upload {

void throw_errno(const std::string& action, const fs::path& path) {
  const int cause = errno;
  const std::string text =
      "cannot " + action + " " + path.string() + ": " + std::generic_category().message(cause);
  // These are how a network file system reports a hiccup.
  if (cause == EIO || cause == ETIMEDOUT || cause == EAGAIN) throw Transient{text};
  throw std::runtime_error{text};
}

// O_NONBLOCK, so that a named pipe cannot hang the open. It means nothing to a regular file.
File::File(fs::path path, int flags, mode_t mode)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode)) {
  if (descriptor_ < 0) throw_errno("open", path_);
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::locked(const fs::path& path, mode_t mode) {
  for (;;) {
    File file{path, O_RDWR | O_CREAT | O_NOFOLLOW, mode};
    if (flock(file.descriptor_, LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) throw_errno("lock", path);
      throw Busy{"another run is already working on this upload"};
    }
    // The last holder may have removed it between our open and our lock.
    if (file.has_its_name()) return file;
  }
}

bool File::has_its_name() const {
  struct stat named {};
  return lstat(path_.c_str(), &named) == 0 && named.st_ino == status().st_ino;
}

struct stat File::status() const {
  struct stat result {};
  if (fstat(descriptor_, &result) != 0) throw_errno("examine", path_);
  return result;
}

std::size_t File::read(std::uint64_t offset, char* bytes, std::size_t count) const {
  std::size_t done = 0;
  while (done < count) {
    const ssize_t got =
        pread(descriptor_, bytes + done, count - done, static_cast<off_t>(offset + done));
    if (got < 0) throw_errno("read", path_);
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  return done;
}

void File::write(std::uint64_t offset, const char* bytes, std::size_t count) const {
  for (std::size_t done = 0; done < count;) {
    const ssize_t put =
        pwrite(descriptor_, bytes + done, count - done, static_cast<off_t>(offset + done));
    if (put < 0) throw_errno("write", path_);
    done += static_cast<std::size_t>(put);
  }
}

std::size_t File::copy(std::uint64_t offset, const File& to, std::size_t count) const {
  auto position = static_cast<off_t>(offset);
  if (lseek(to.descriptor_, position, SEEK_SET) < 0) throw_errno("write", to.path_);
  std::size_t done = 0;
  while (done < count) {
    const ssize_t copied = sendfile(to.descriptor_, descriptor_, &position, count - done);
    if (copied < 0) throw_errno("copy to", to.path_);
    if (copied == 0) break;
    done += static_cast<std::size_t>(copied);
  }
  return done;
}

void File::truncate(std::uint64_t size) const {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) throw_errno("truncate", path_);
}

void File::sync() const {
  // EINVAL: the file system has nothing to sync, as some say of folders.
  if (fsync(descriptor_) != 0 && errno != EINVAL) throw_errno("sync", path_);
}

void File::try_sync_data() const noexcept { fdatasync(descriptor_); }

}  // namespace upload
