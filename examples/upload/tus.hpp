// Uploads to a server that speaks tus 1.0.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "digest.hpp"
#include "target.hpp"
#include "tus_endpoint.hpp"

namespace upload {

struct TusSettings {
  HttpSettings http;
  std::vector<Header> headers;
  std::map<std::string, std::string> metadata;
  std::uint64_t chunk_size = 0;
};

// What to ask and what to make of the answers, with no network: OPTIONS for what the server offers,
// POST for a new upload or HEAD for a known one, and then one PATCH for each chunk. Only the
// server's offset counts, so after anything doubtful the next request is a HEAD.
//
// That offset is believed only as far as bytes have been sent, which the journal records before
// they go. A server stores the last byte first and accepts or refuses the file afterwards, so an
// offset at the end does not show success either. If the request with the last byte is answered
// with an error, that byte counts as not sent. So no later run takes the upload for finished.
class TusConversation {
 public:
  TusConversation(const TusEndpoint& endpoint, const TusSettings& settings, Transfer transfer);

  // Empty while the next chunk's checksum is being worked out: ask again.
  std::optional<Request> next_request();
  // The answer to the last request. A request that got none needs no call.
  void hear(const Response& response) { (this->*on_response_)(response); }
  // If the server has confirmed every byte, clears the journal and returns true.
  bool finish() const;
  void announce_expiry() const;

  const std::string& url() const { return url_; }
  std::uint64_t offset() const { return offset_; }
  std::uint64_t resumed_from() const { return resumed_from_.value_or(0); }

 private:
  using Handler = void (TusConversation::*)(const Response&);

  std::uint64_t size() const { return transfer_.source.size(); }
  Request ask(Request request, Handler on_response);
  Request creation() const;
  bool sum_next_piece();
  Request next_chunk();
  void record_sent(std::uint64_t bytes);

  void on_options(const Response& response);
  void on_created(const Response& response);
  void on_offset(const Response& response);
  void on_chunk(const Response& response);
  void on_last_byte_refused(const Response& response);
  [[noreturn]] void throw_refused();
  void shrink_chunks();
  void go_back_to(std::uint64_t offset);
  void on_gone(const std::string& method, const Response& response);
  bool is_credible(std::uint64_t offset);
  void start_anew(const std::string& reason);
  std::uint64_t offset_in(const Response& response, std::uint64_t least, std::uint64_t most) const;
  void accept(std::uint64_t offset, const Response& response);

  const TusEndpoint& endpoint_;
  const TusSettings& settings_;
  Transfer transfer_;

  bool knows_server_ = false;
  std::uint64_t max_size_ = 0;  // Zero for no limit.
  std::string algorithm_;       // Empty for no checksums.

  std::string url_;  // Empty until it is created.
  std::string expires_;
  bool knows_offset_ = false;
  std::uint64_t offset_ = 0;         // As the server last confirmed it.
  std::uint64_t furthest_ = 0;       // As of the last answer to a PATCH.
  std::uint64_t sent_ = 0;           // The most that the server may rightly claim.
  bool repeats_last_byte_ = false;   // An earlier request may have delivered it, unanswered.
  std::optional<Response> refusal_;  // The error that the last byte was answered with, if any.
  std::optional<std::uint64_t> resumed_from_;
  int losses_ = 0;
  int idle_chunks_ = 0;

  std::uint64_t chunk_size_;
  std::uint64_t chunk_ = 0;  // The length of the current one.
  std::optional<Digest> digest_;
  std::uint64_t summed_ = 0;

  Handler on_response_ = nullptr;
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
