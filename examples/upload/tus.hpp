// Uploads to a server that speaks tus 1.0.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "target.hpp"
#include "tus_endpoint.hpp"

namespace upload {

struct TusSettings {
  HttpSettings http;
  std::vector<Header> headers;
  std::map<std::string, std::string> metadata;
  std::uint64_t chunk_size = 0;
};

// It must outlive its targets.
class TusServer final : public Destination {
 public:
  TusServer(const std::string& address, TusSettings settings);

  std::string key(const fs::path& file) const override { return upload_key(file, endpoint_.url()); }
  bool names_collide() const override { return false; }
  std::unique_ptr<Target> open(const fs::path& file, Transfer transfer) const override;
  void discard(const fs::path& file, const Checkpoint& checkpoint) const override;

 private:
  TusSettings settings_;
  TusEndpoint endpoint_;
};

}  // namespace upload
