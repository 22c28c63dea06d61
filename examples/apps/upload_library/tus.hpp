// The tus 1.0 protocol, for one upload.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "chunk_limit.hpp"
#include "digest.hpp"
#include "target.hpp"
#include "tus_endpoint.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// What an upload has learned about its server. The next upload on the same connection need not
// learn it again.
struct ServerFacts {
  bool are_known = false;
  std::uint64_t max_size = 0;  // Zero for no limit.
  std::string algorithm{};     // Empty for no checksums.
  bool takes_bytes_at_creation = false;
  ChunkLimit chunk_limit{};
};

// Decides which requests to make and what their answers mean, but uses no network itself. It sends
// OPTIONS to learn what the server offers, then POST for a new upload or HEAD for a known one, and
// then one PATCH for each chunk. Only the server's offset counts, so after anything doubtful the
// next request is a HEAD.
//
// The server's offset is believed only as far as bytes have been sent, and the journal records
// those bytes before they go. A server stores the last byte first and accepts or refuses the file
// afterwards, so an offset at the end of the file does not prove success. If the request with the
// last byte is answered with an error, that byte counts as not sent, so that no later run takes the
// upload for finished.
//
// A small file goes with its POST if the server offers that, but never its last byte. Only the
// answer to a POST holds the upload's address. If that answer were lost, nobody could ask whether
// the file had arrived, and it would have to be sent twice or perhaps not at all.
class TusConversation {
 public:
  TusConversation(const TusEndpoint& endpoint, ServerFacts& server, Transfer transfer);

  // Returns nothing while it reads the source for a checksum or a check, one piece for each call.
  // Call it again then.
  std::optional<Request> next_request();
  // Takes the answer to the last request. Do not call it for a request that got no answer.
  void hear(const Response& response);
  // Call it on each step. It keeps the fingerprint ahead of what is sent, so that the journal need
  // not be written for each piece.
  void read_ahead();
  // If the server has confirmed every byte, tells the journal and returns true.
  bool finish() const;
  void announce_expiry() const;

  const std::string& url() const { return url_; }
  std::uint64_t offset() const { return offset_; }
  // The bytes beyond the offset that the current request has sent.
  std::uint64_t unconfirmed() const { return unconfirmed_; }
  std::uint64_t resumed_from() const { return resumed_from_.value_or(0); }
  bool was_there() const { return was_there_; }
  bool is_confirmed() const { return !is_unconfirmed_; }
  // Whether the last request went to the server's own address, and not to that of this upload.
  bool has_asked_endpoint() const { return asked_method_ == "OPTIONS" || asked_method_ == "POST"; }

 private:
  using Handler = void (TusConversation::*)(const Response&);

  std::uint64_t size() const { return transfer_.source.size(); }
  void take_over(const Checkpoint& checkpoint);
  void trust_record();
  void prove_next_piece();
  Request ask(Request request, Handler on_response);
  std::string metadata() const;
  std::string metadata_checksum() const;
  std::optional<Request> creation();
  bool sum_next_piece();
  void add_body(Request& request);
  Request next_chunk();
  void read_body(std::uint64_t start, char* bytes, std::size_t count);
  Checkpoint checkpoint(std::uint64_t sent) const;
  void record_sent(std::uint64_t bytes);

  void on_options(const Response& response);
  void on_created(const Response& response);
  void on_offset(const Response& response);
  void on_chunk(const Response& response);
  void on_last_byte_refused(const Response& response);
  [[noreturn]] void throw_refused();
  bool shrinks_chunks(const Response& response);
  void go_back_to(std::uint64_t offset);
  void on_gone(const std::string& method, const Response& response);
  bool is_credible(std::uint64_t offset);
  void start_anew(const std::string& reason);
  std::uint64_t offset_in(const Response& response, std::uint64_t least, std::uint64_t most) const;
  void accept(std::uint64_t offset, const Response& response);

  const TusEndpoint& endpoint_;
  ServerFacts& server_;
  Transfer transfer_;
  std::map<std::string, std::vector<std::string>> cookies_;  // By origin.
  std::string asked_method_;
  std::string asked_origin_;

  // A checkpoint that may be for another version of the source. It is used once its fingerprint
  // shows that the source still has the same bytes.
  std::optional<Checkpoint> unproved_;
  // Empty if the server has bytes that no fingerprint was stored for.
  std::optional<Fingerprint> fingerprint_ = Fingerprint{};
  std::uint64_t recorded_length_ = 0;  // The length of the fingerprint in the journal.
  bool was_there_ = false;             // An earlier run has seen every byte arrive.
  bool is_unconfirmed_ = false;        // Every byte has arrived, but the verdict was lost.

  std::string url_;           // Empty until the server has created the upload.
  std::string created_with_;  // The checksum of the upload's metadata.
  std::string expires_;
  bool knows_offset_ = false;
  std::uint64_t offset_ = 0;         // The offset that the server last confirmed.
  std::uint64_t furthest_ = 0;       // The offset as of the last answer to a PATCH.
  std::uint64_t sent_ = 0;           // The highest offset that the server may rightly claim.
  bool repeats_last_byte_ = false;   // An earlier, unanswered request may have delivered it.
  std::optional<Response> refusal_;  // The error that the last byte was answered with, if any.
  std::optional<std::uint64_t> resumed_from_;
  bool has_posted_ = false;
  int losses_ = 0;
  int idle_chunks_ = 0;

  std::uint64_t chunk_ = 0;  // The length of the current chunk.
  std::uint64_t unconfirmed_ = 0;
  std::optional<Digest> digest_;
  std::uint64_t summed_ = 0;

  Handler on_response_ = nullptr;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
