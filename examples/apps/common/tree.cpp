#include "tree.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <stdexcept>

namespace tool {
namespace {

using Identities = std::set<std::pair<dev_t, ino_t>>;

void make_folder(const std::string& path, const Plan::Folder& folder, const Identities& sources) {
  if (mkdir(path.c_str(), folder.permissions | 0700U) == 0) return;
  if (errno == EINVAL || errno == EILSEQ || errno == ENOENT) {
    throw std::runtime_error{"the destination does not allow the name of " + path};
  }
  struct stat there {};
  if (errno != EEXIST || lstat(path.c_str(), &there) != 0)
    throw errno_error("make the folder", path);
  // A link in the folder's place could lead the files out of the destination.
  if (!S_ISDIR(there.st_mode)) throw std::runtime_error{path + " exists, and is not a folder"};
  const std::pair identity{there.st_dev, there.st_ino};
  if (identity != folder.identity && sources.count(identity) != 0) {
    throw std::runtime_error{"it would land on " + path + ", which is being uploaded too"};
  }
}

}  // namespace

void make_folders(Plan& plan, const std::string& destination) {
  Identities sources;
  for (const Plan::Folder& folder : plan.folders) sources.insert(folder.identity);
  for (Plan::Folder& folder : plan.folders) {
    folder.is_left_out = folder.parent && folder.parent->is_left_out;
    try {
      if (!folder.is_left_out) make_folder(joined(destination, folder.name), folder, sources);
    } catch (const std::exception& error) {
      folder.is_left_out = true;
      plan.errors.push_back(folder.path + ": " + error.what());
    }
  }
  const auto is_left_out = [](const Plan::File& file) {
    return file.folder && file.folder->is_left_out;
  };
  plan.files.erase(std::remove_if(plan.files.begin(), plan.files.end(), is_left_out),
                   plan.files.end());
}

void finish_folders(Plan& plan, const std::string& destination) {
  if (plan.folders.empty()) return;
  for (const Plan::Folder& folder : plan.folders) {
    const std::string path = joined(destination, folder.name);
    const std::array<timespec, 2> times{{folder.modified, folder.modified}};
    if (folder.is_left_out || !folder.is_of_tree) continue;
    if (utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0) continue;
    plan.notes.emplace_back(errno_error("set the time of", path).what());
  }
  // No upload has synced those times or the empty folders, so that is done here. It is skipped for
  // a destination that may be written to but not read, since that cannot be opened.
  const int descriptor = open(destination.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  if (syncfs(descriptor) != 0) plan.errors.emplace_back(errno_error("sync", destination).what());
  close(descriptor);
}

}  // namespace tool
