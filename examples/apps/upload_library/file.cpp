#include "file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

void throw_errno(const std::string& action, const std::string& path) {
  const int cause = errno;
  const std::string text =
      "cannot " + action + " " + path + ": " + std::generic_category().message(cause);
  // A network file system reports a temporary fault with these codes.
  if (cause == EIO || cause == ETIMEDOUT || cause == EAGAIN) throw transient(text);
  if (cause == ENOSPC || cause == EDQUOT) throw Failure{Cause::no_room, text};
  throw std::runtime_error{text};
}

namespace {

constexpr std::uint32_t exfat_magic = 0x2011bab0;  // Older kernel headers lack it.

bool is_one_of(const struct statfs& system, std::initializer_list<std::uint32_t> kinds) {
  return std::count(kinds.begin(), kinds.end(), static_cast<std::uint32_t>(system.f_type)) != 0;
}

std::string look_up_folder(const std::string& path) {
  const std::string real = fs::weakly_canonical(fs::absolute(path));
  return real.size() > 1 && real.back() == '/' ? real.substr(0, real.size() - 1) : real;
}

}  // namespace

std::string real_folder(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? real_folder(path, status) : look_up_folder(path);
}

// Looking up a real path takes a system call for each of its parts. So each thread keeps the last
// two results, which are usually the source's folder and the destination.
std::string real_folder(const std::string& path, const struct stat& status) {
  struct Known {
    std::string path;
    std::pair<dev_t, ino_t> identity;
    std::string real;
  };
  thread_local std::array<Known, 2> known;
  const std::pair identity{status.st_dev, status.st_ino};
  std::swap(known[0], known[1]);
  if (known[0].path != path || known[0].identity != identity)
    known[0] = {path, identity, look_up_folder(path)};
  return known[0].real;
}

std::string version_of(const struct stat& status) {
  const auto text_of = [](const timespec& time) {
    return std::to_string(time.tv_sec) + '.' + std::to_string(time.tv_nsec);
  };
  return std::to_string(status.st_ino) + ' ' + std::to_string(status.st_size) + ' ' +
         text_of(status.st_mtim) + ' ' + text_of(status.st_ctim);
}

// O_NONBLOCK keeps a named pipe from hanging the open. It has no effect on a regular file.
File::File(std::string path, int flags, mode_t mode)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode)) {
  if (descriptor_ < 0) throw_errno("open", path_);
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      locked_as_(other.locked_as_) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::locked(const std::string& path, mode_t mode) {
  for (;;) {
    File file{path, O_RDWR | O_CREAT | O_NOFOLLOW, mode};
    if (file.lock()) return file;
  }
}

File File::locked_anew(const std::string& path, mode_t mode) {
  for (;;) {
    const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0) {
      if (File file{descriptor, path}; file.lock()) return file;
    } else if (errno == EEXIST) {
      fs::remove(locked(path, mode).path());
    } else {
      throw_errno("open", path);
    }
  }
}

bool File::lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) {
    locked_as_ = status();
    return has_its_name();
  }
  if (errno != EWOULDBLOCK) throw_errno("lock", path_);
  throw Failure{Cause::busy, "another run is already working on this upload"};
}

void File::unlock() const noexcept { flock(descriptor_, LOCK_UN); }

bool File::has_its_name() const {
  struct stat named {};
  return lstat(path_.c_str(), &named) == 0 && named.st_ino == locked_as_.st_ino;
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
    if (copied < 0 && (errno == EINVAL || errno == ENOSYS)) {
      // Some file systems cannot copy inside the kernel.
      std::string bytes(count - done, '\0');
      bytes.resize(read(offset + done, bytes.data(), bytes.size()));
      to.write(offset + done, bytes.data(), bytes.size());
      return done + bytes.size();
    }
    if (copied < 0) throw_errno("copy to", to.path_);
    if (copied == 0) break;
    done += static_cast<std::size_t>(copied);
  }
  return done;
}

std::uint64_t File::next_data(std::uint64_t offset) const {
  const off_t found = lseek(descriptor_, static_cast<off_t>(offset), SEEK_DATA);
  if (found >= 0) return static_cast<std::uint64_t>(found);
  return errno == ENXIO ? std::max(size(), offset) : offset;
}

std::uint64_t File::next_hole(std::uint64_t offset) const {
  const off_t found = lseek(descriptor_, static_cast<off_t>(offset), SEEK_HOLE);
  return found >= 0 ? static_cast<std::uint64_t>(found) : size();
}

// The lists below name the file systems that are known to behave. Any other is not relied on.
bool File::times_show_every_write() const {
  struct statfs system {};
  return fstatfs(descriptor_, &system) == 0 &&
         is_one_of(system, {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                            MSDOS_SUPER_MAGIC, exfat_magic});
}

std::optional<std::uint64_t> File::free_room() const {
  struct statfs system {};
  // A tmpfs with no limit has no blocks.
  if (fstatfs(descriptor_, &system) != 0 || system.f_blocks == 0 ||
      !is_one_of(system,
                 {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, TMPFS_MAGIC, MSDOS_SUPER_MAGIC, exfat_magic}))
    return std::nullopt;
  return system.f_bfree * static_cast<std::uint64_t>(system.f_frsize);
}

void File::truncate(std::uint64_t size) const {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) throw_errno("truncate", path_);
}

bool File::set_modified(const timespec& time) const noexcept {
  // Some FUSE file systems silently set neither time unless they are given both.
  const std::array<timespec, 2> times{{time, time}};
  return futimens(descriptor_, times.data()) == 0;
}

void File::sync_file_system() const {
  if (syncfs(descriptor_) != 0) throw_errno("sync the file system of", path_);
}

void File::check_written() const {
  if (sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WAIT_AFTER) != 0)
    throw_errno("sync", path_);
}

void File::sync() const {
  // EINVAL means that there is nothing to sync, which some file systems say of folders.
  if (fsync(descriptor_) != 0 && errno != EINVAL) throw_errno("sync", path_);
}

void File::try_sync_data() const noexcept { fdatasync(descriptor_); }

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
