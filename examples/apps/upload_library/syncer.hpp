// Writes files and folders through to the disk, on a helper thread.
//
// A sync for each of many small files would take far longer than copying them. So the requests that
// come in while one sync runs are served together, with one sync of their whole file system.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "background.hpp"
#include "file.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// Any thread may use it.
class Syncer {
 public:
  // `then` runs on the helper thread if the sync has succeeded, before the future ends.
  Future<void> sync(std::shared_ptr<const File> file, dev_t device, std::function<void()> then);
  // Writes the names in `folder` through to the disk. It skips a folder that we may write to but
  // not read, since that cannot be opened.
  Future<void> sync_folder(std::string folder, dev_t device);

 private:
  // One request for a sync.
  struct Wish {
    std::shared_ptr<const File> file;  // Null for a folder.
    std::string folder;
    dev_t device;
    std::function<void()> then{};
    Promise<void> done{};
  };
  using Wishes = std::vector<Wish>;

  // The helper thread shares ownership of this, since the last upload may destroy the Syncer on
  // that very thread.
  struct Pending {
    std::mutex mutex;
    Wishes wishes;
  };

  Future<void> add(Wish wish);
  static void sync_all(Pending& pending);
  static void sync_group(Wishes::iterator begin, Wishes::iterator end);

  std::shared_ptr<Pending> pending_ = std::make_shared<Pending>();
  Background background_;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
