#include "syncer.hpp"

#include <fcntl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <thread>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

// Syncing a whole file system also waits for what other programs have written. So a group that is
// smaller than this is synced file by file.
constexpr std::ptrdiff_t smallest_group = 16;
constexpr std::chrono::milliseconds pause_to_gather{3};
constexpr int most_pauses = 16;

// Returns whether it has synced the file system. It does not try on FUSE, where syncfs() reports
// success without telling the file system's server.
bool sync_file_system_of(const std::string& folder) {
  constexpr long fuse = 0x65735546;
  struct statfs system {};
  if (statfs(folder.c_str(), &system) != 0 || system.f_type == fuse) return false;
  if (access(folder.c_str(), R_OK) != 0) return false;
  File{folder, O_RDONLY}.sync_file_system();
  return true;
}

}  // namespace

Future<void> Syncer::sync(std::shared_ptr<const File> file, dev_t device,
                          std::function<void()> then) {
  return add({std::move(file), {}, device, std::move(then)});
}

Future<void> Syncer::sync_folder(std::string folder, dev_t device) {
  return add({nullptr, std::move(folder), device});
}

Future<void> Syncer::add(Wish wish) {
  Future<void> done = wish.done.future();
  std::unique_lock lock{pending_->mutex};
  pending_->wishes.push_back(std::move(wish));
  const bool is_first = pending_->wishes.size() == 1;
  lock.unlock();
  if (is_first) background_.run([pending = pending_] { sync_all(*pending); });
  return done;
}

void Syncer::sync_all(Pending& pending) {
  std::unique_lock lock{pending.mutex};
  // On a quick disk, each sync would end before a group could form. So this waits a little, for as
  // long as more requests keep coming.
  std::size_t seen = 1;
  for (int pauses = 0; pauses < most_pauses && pending.wishes.size() > seen; ++pauses) {
    seen = pending.wishes.size();
    lock.unlock();
    std::this_thread::sleep_for(pause_to_gather);
    lock.lock();
  }
  Wishes wishes = std::exchange(pending.wishes, {});
  lock.unlock();
  for (auto begin = wishes.begin(); begin != wishes.end();) {
    const auto end = std::stable_partition(
        begin, wishes.end(),
        [device = begin->device](const Wish& wish) { return wish.device == device; });
    sync_group(std::exchange(begin, end), end);
  }
}

// All the files and folders in the range are on one device.
void Syncer::sync_group(Wishes::iterator begin, Wishes::iterator end) {
  bool are_synced = false;
  try {
    const std::string place = begin->file ? folder_of(begin->file->path()) : begin->folder;
    are_synced = end - begin >= smallest_group && sync_file_system_of(place);
  } catch (const std::exception&) {  // Syncing each file by itself will show whose error it was.
  }
  std::set<std::string> synced_folders;
  for (auto wish = begin; wish != end; ++wish) {
    try {
      if (wish->file && are_synced) {
        wish->file->check_written();
      } else if (wish->file) {
        wish->file->sync();
      } else if (!are_synced && synced_folders.count(wish->folder) == 0) {
        if (access(wish->folder.c_str(), R_OK) == 0) File{wish->folder, O_RDONLY}.sync();
        synced_folders.insert(wish->folder);
      }
      if (wish->then) wish->then();
      wish->file.reset();
      wish->done.set_value();
    } catch (...) {
      wish->done.set_error(std::current_exception());
    }
  }
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
