// The list of all that one run is to upload. It is worked out first, so that the progress line
// knows the totals, and so that no file which the run itself creates can become part of the upload.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "options.hpp"

namespace tool {

struct Plan {
  // A folder of a tree, or one that --relative keeps in a name. In `folders`, it comes after its
  // parent.
  struct Folder {
    std::string path;
    std::string name;  // Relative to the destination.
    const Folder* parent;
    std::pair<dev_t, ino_t> identity;
    mode_t permissions;
    timespec modified;
    bool is_of_tree;
    bool is_left_out = false;  // It could not be made at the destination.

    bool is_root() const { return is_of_tree && !(parent && parent->is_of_tree); }
  };

  // A file of a tree holds only the last part of its path, since there may be millions of files.
  struct File {
    const Folder* folder;  // Null for a file that goes straight into the destination.
    std::string leaf;      // The last part of the path, or the whole path if `folder` is null.
    std::uint64_t size;

    std::string path() const { return folder ? joined(folder->path, leaf) : leaf; }
  };

  explicit Plan(const Options& options);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  std::deque<Folder> folders;
  std::deque<File> files;
  std::vector<std::string> notes;   // What was passed over.
  std::vector<std::string> errors;  // What should be uploaded, and cannot be.
};

// The name that --relative gives to `path`: its parts, less the empty ones and ".". The result is
// empty if there is no other part. Throws std::invalid_argument if a part is "..".
std::string relative_name(const std::string& path);

// The name at the destination of the tree at `path`.
std::string name_of_tree(std::string path, const Options& options);

// Returns the library's options for the upload of `file`.
upload::Options options_for(const Plan::File& file, const Options& options);

}  // namespace tool
