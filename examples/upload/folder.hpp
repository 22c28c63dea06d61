// Uploads into a folder.
#pragma once

#include <memory>
#include <string>

#include "target.hpp"

namespace upload {

class Folder final : public Destination {
 public:
  // Throws unless `path` is a folder.
  Folder(fs::path path, bool overwrite);

  std::string key(const fs::path& file) const override;
  bool names_collide() const override { return true; }
  std::unique_ptr<Target> open(const fs::path& file, Transfer transfer) const override;

  void discard(const fs::path& file, const Checkpoint& checkpoint) const override;

 private:
  fs::path partial_of(const fs::path& file) const;

  fs::path path_;
  bool overwrite_;
};

}  // namespace upload
