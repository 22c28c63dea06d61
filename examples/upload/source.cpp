#include "source.hpp"

#include <fcntl.h>

#include <stdexcept>

namespace upload {
namespace {

using std::chrono::nanoseconds;

nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds{time.tv_sec} + nanoseconds{time.tv_nsec};
}

std::string text_of(const timespec& time) {
  return std::to_string(time.tv_sec) + '.' + std::to_string(time.tv_nsec);
}

std::string version_of(const struct stat& status) {
  return std::to_string(status.st_ino) + ' ' + std::to_string(status.st_size) + ' ' +
         text_of(status.st_mtim) + ' ' + text_of(status.st_ctim);
}

[[noreturn]] void throw_changed() {
  throw std::runtime_error{"the file changed during the upload; run again to send the new version"};
}

}  // namespace

Source::Source(const fs::path& path) : file_(path, O_RDONLY), opened_(file_.status()) {
  if (S_ISDIR(opened_.st_mode)) throw std::runtime_error{"it is a folder, not a file"};
  if (!S_ISREG(opened_.st_mode)) throw std::runtime_error{"it is not a regular file"};
  // Files under /proc claim to be empty, and are not.
  if (char byte = 0; size() == 0 && file_.read(0, &byte, 1) != 0) {
    throw std::runtime_error{"its size is not known in advance"};
  }
}

std::string Source::version() const { return version_of(opened_); }

nanoseconds Source::time_to_settle() const {
  using namespace std::chrono_literals;
  const nanoseconds tick = opened_.st_ctim.tv_nsec == 0 ? 2s : 20ms;
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - since_epoch(opened_.st_ctim);
  return age >= 0s && age < tick ? tick - age : 0s;
}

void Source::read(std::uint64_t offset, char* bytes, std::size_t count) const {
  if (file_.read(offset, bytes, count) != count) throw_changed();
  check_unchanged();  // After the read, since a write moves the times before it moves the bytes.
}

void Source::copy(std::uint64_t offset, const File& to, std::size_t count) const {
  if (file_.copy(offset, to, count) != count) throw_changed();
  check_unchanged();
}

void Source::check_unchanged() const {
  if (version_of(file_.status()) != version()) throw_changed();
}

}  // namespace upload
