// All that one run is to upload. It is worked out first, so that the progress line knows the totals
// and nothing that the run itself creates can become part of it.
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
  // Of a tree. It comes after its parent.
  struct Folder {
    std::string path;
    std::string name;  // Relative to the destination.
    const Folder* parent;
    std::pair<dev_t, ino_t> identity;
    mode_t permissions;
    timespec modified;
    bool is_left_out = false;  // It could not be made at the destination.
  };

  // It holds only its last name, since there may be millions.
  struct File {
    const Folder* folder;  // Null for one that was named itself.
    std::string leaf;      // Or that file's whole path.
    std::uint64_t size;

    std::string path() const { return folder ? joined(folder->path, leaf) : leaf; }
  };

  explicit Plan(const Options& options);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  std::deque<Folder> folders;
  std::deque<File> files;
  std::vector<std::string> notes;   // What was passed over.
  std::vector<std::string> errors;  // What should have gone, and cannot.
};

// How to send `file`.
upload::Options options_for(const Plan::File& file, const Options& options);

}  // namespace tool
