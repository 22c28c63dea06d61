#include "tree.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace tool {
namespace {

// A link in its place could lead the files out of the destination.
void make_folder(const std::string& path, mode_t permissions) {
  if (mkdir(path.c_str(), permissions | 0700U) == 0) return;
  if (errno == EINVAL || errno == EILSEQ || errno == ENAMETOOLONG || errno == ENOENT) {
    throw std::runtime_error{"the destination does not allow the name of " + path};
  }
  if (errno != EEXIST) throw errno_error("make the folder", path);
  if (fs::is_directory(fs::symlink_status(path))) return;
  throw std::runtime_error{path + " exists, and is not a folder"};
}

}  // namespace

void make_folders(Plan& plan, const std::string& destination) {
  for (Plan::Folder& folder : plan.folders) {
    folder.is_left_out = folder.parent && folder.parent->is_left_out;
    try {
      if (!folder.is_left_out) make_folder(fs::path{destination} / folder.name, folder.permissions);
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
    const std::string path = fs::path{destination} / folder.name;
    const std::array<timespec, 2> times{{folder.modified, folder.modified}};
    if (folder.is_left_out || utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0) continue;
    plan.notes.emplace_back(errno_error("set the time of", path).what());
  }
  // No upload has synced those times, or the empty folders. A drop box cannot be opened.
  const int descriptor = open(destination.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  if (syncfs(descriptor) != 0) plan.errors.emplace_back(errno_error("sync", destination).what());
  close(descriptor);
}

}  // namespace tool
