// Uploads to a server that speaks tus 1.0, by running a TusConversation over an HTTP connection.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "tus.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// Keeps the connections of finished uploads, so that the next file needs no new thread, TLS
// handshake or OPTIONS request. Any thread may use it.
class Connections {
 public:
  struct Connection {
    std::string url;
    ServerFacts facts;
    Clock::time_point last_used;
    Http http;
  };

  std::unique_ptr<Connection> take(const std::string& url);
  void give_back(std::unique_ptr<Connection> connection);

 private:
  std::mutex mutex_;                             // Guards `idle_`.
  std::list<std::unique_ptr<Connection>> idle_;  // The most recently used is first.
};

class TusServer final : public Destination {
 public:
  TusServer(const Job& job, Connections& connections);

  const std::string& key() const override { return key_; }
  std::unique_ptr<Target> open(Transfer transfer) override;
  void discard(const Checkpoint& checkpoint) override;

 private:
  const Job& job_;
  Connections& connections_;
  TusEndpoint endpoint_;
  std::string key_;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
