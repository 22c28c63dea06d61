// Uploads into a folder.
#pragma once

#include <memory>
#include <string>

#include "pace.hpp"
#include "syncer.hpp"
#include "target.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// Returns the status of `path`, and throws unless it is a folder.
struct stat check_folder(const std::string& path);

class Folder final : public Destination {
 public:
  Folder(const Job& job, Syncer& syncer, const Pace& pace);

  const std::string& key() const override { return key_; }
  std::unique_ptr<Target> open(Transfer transfer) override;
  void discard(const Checkpoint& checkpoint) override;

 private:
  Syncer& syncer_;
  const Pace& pace_;
  std::string key_;
  std::string final_;
  std::string partial_;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
