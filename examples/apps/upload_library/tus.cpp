#include "tus.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>
#include <stdexcept>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

// How often in one run the server may lose the upload or a part of it.
constexpr int most_losses = 3;
constexpr int most_idle_chunks = 3;  // Answers in a row that may leave the offset where it was.
constexpr std::uint64_t fingerprint_lead = usual_chunk + largest_piece;

std::optional<std::uint64_t> number_in(const std::string& text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

bool lists(const std::string& list, const std::string& wanted) {
  std::istringstream items{lower_case(list)};
  for (std::string item; std::getline(items, item, ',');) {
    if (trimmed(item) == wanted) return true;
  }
  return false;
}

}  // namespace

TusConversation::TusConversation(const TusEndpoint& endpoint, ServerFacts& server,
                                 Transfer transfer)
    : endpoint_(endpoint), server_(server), transfer_(transfer) {
  created_with_ = metadata_checksum();  // take_over() replaces it with the stored checksum.
  transfer.journal.claim();
  std::optional<Checkpoint> checkpoint = transfer.load();
  if (!checkpoint) return;
  // A finished upload is reused only in a batch or from a record, and only if it has the metadata
  // that is wanted now.
  const Journal& journal = transfer.journal;
  const bool may_reuse = journal.remembers_finished() || journal.has_loaded_record();
  if (checkpoint->has_arrived && (!may_reuse || checkpoint->metadata != created_with_)) return;
  if (checkpoint->fingerprint && checkpoint->fingerprint->length > size())
    checkpoint->fingerprint.reset();
  const bool needs_proof = checkpoint->fingerprint && !transfer.source.shows_every_write();
  if (checkpoint->source_version == transfer.source.version() && !needs_proof) {
    take_over(*checkpoint);
    trust_record();
  } else if (checkpoint->fingerprint && transfer.source.has_size_of(checkpoint->source_version)) {
    unproved_ = std::move(checkpoint);
  } else {
    transfer.announce_change();
  }
}

void TusConversation::take_over(const Checkpoint& checkpoint) {
  url_ = endpoint_.restore(checkpoint.url);
  if (url_.empty()) return transfer_.notify(damaged_state_note);
  cookies_[TusEndpoint::origin_of(url_)] = checkpoint.cookies;
  fingerprint_ = checkpoint.fingerprint;
  sent_ = checkpoint.sent.value_or(0);
  was_there_ = checkpoint.has_arrived;
  is_unconfirmed_ = checkpoint.is_unconfirmed;
  if (!checkpoint.metadata.empty()) created_with_ = checkpoint.metadata;
  // Without a reliable record of what was sent, every offset is believed except the one that would
  // end the upload.
  const bool is_exact = was_there_ || (checkpoint.sent && !transfer_.journal.may_be_behind());
  if (!is_exact && size() > 0) sent_ = size() - 1;
}

// Many servers move a finished upload away or let it expire, so a record is not checked with them.
void TusConversation::trust_record() {
  if (!was_there_ || sent_ != size() || !transfer_.journal.has_loaded_record()) return;
  knows_offset_ = true;
  resumed_from_ = offset_ = size();
}

void TusConversation::prove_next_piece() {
  const Fingerprint& stored = *unproved_->fingerprint;
  if (fingerprint_->length < stored.length) return fingerprint_->extend(transfer_.source);
  if (fingerprint_->length == stored.length && fingerprint_->value == stored.value) {
    take_over(*unproved_);
    // The fingerprint proves nothing about later bytes, so only the version can vouch for those.
    if (unproved_->source_version != transfer_.source.version())
      sent_ = std::min(sent_, stored.length);
    trust_record();
  } else {
    transfer_.announce_change();
    fingerprint_.emplace();
  }
  unproved_.reset();
}

std::optional<Request> TusConversation::next_request() {
  unconfirmed_ = 0;
  if (unproved_) return prove_next_piece(), std::nullopt;
  if (!server_.are_known)
    return ask(endpoint_.request("OPTIONS", endpoint_.url()), &TusConversation::on_options);
  if (url_.empty()) return creation();
  if (!knows_offset_) return ask(endpoint_.request("HEAD", url_), &TusConversation::on_offset);
  chunk_ = std::min({transfer_.chunk_size(), server_.chunk_limit.bytes(), size() - offset_});
  if (offset_ + chunk_ == size() && !transfer_.source.recheck_next_piece(offset_))
    return std::nullopt;
  if (!sum_next_piece()) return std::nullopt;
  return ask(next_chunk(), &TusConversation::on_chunk);
}

void TusConversation::hear(const Response& response) {
  unconfirmed_ = 0;
  cookies_[asked_origin_] = response.cookies;
  (this->*on_response_)(response);
  // Some errors, such as a 504 that has made the chunks smaller, are followed by the next request
  // at once. That must not happen if the server has asked for a wait.
  if (!is_success(response) && response.retry_after.count() > 0) {
    throw Failure{Cause::transient, endpoint_.describe(asked_method_, response),
                  response.retry_after};
  }
}

// It reads two pieces in a step, so that the fingerprint gains on the sending, which moves one
// piece at most.
void TusConversation::read_ahead() {
  if (!fingerprint_ || unproved_) return;
  const std::uint64_t end = std::min(offset_ + unconfirmed_ + fingerprint_lead, size());
  for (int pieces = 0; pieces < 2 && fingerprint_->length < end; ++pieces)
    fingerprint_->extend(transfer_.source);
}

bool TusConversation::finish() const {
  if (!knows_offset_ || offset_ < size()) return false;
  try {
    transfer_.source.check_unchanged();
  } catch (const Relinked&) {  // Every byte was read before that, and the verdict must not be lost.
  }
  Checkpoint last = checkpoint(size());
  last.has_arrived = true;
  last.is_unconfirmed = is_unconfirmed_;
  transfer_.journal.finish(last);
  return true;
}

void TusConversation::announce_expiry() const {
  if (!expires_.empty()) transfer_.notify("the server keeps the upload until " + expires_);
}

Request TusConversation::ask(Request request, Handler on_response) {
  on_response_ = on_response;
  knows_offset_ = false;
  asked_method_ = request.method;
  asked_origin_ = TusEndpoint::origin_of(request.url);
  request.cookies = cookies_[asked_origin_];
  return request;
}

// A server need not answer OPTIONS, and that request often needs no credentials or is blocked. So
// most errors are ignored here: the POST will show whether something is really wrong.
void TusConversation::on_options(const Response& response) {
  if (response.status > 501 || response.status == 429) endpoint_.throw_refusal("OPTIONS", response);
  server_.are_known = true;
  if (!is_success(response)) return;
  server_.max_size = number_in(response.header("tus-max-size")).value_or(0);
  const std::string extensions = response.header("tus-extension");
  server_.takes_bytes_at_creation = lists(extensions, "creation-with-upload");
  if (!lists(extensions, "checksum")) return;
  // The list ends with the most preferred, so the last one that the server offers wins.
  for (const char* const name : {"md5", "sha512", "sha1", "sha256"}) {
    if (lists(response.header("tus-checksum-algorithm"), name)) server_.algorithm = name;
  }
}

std::string TusConversation::metadata() const {
  const Job& job = transfer_.job;
  auto entries = job.options.metadata;
  entries.emplace("filename", leaf_of(job.name()));
  if (job.options.name.find('/') != std::string::npos) entries.emplace("relativePath", job.name());
  std::string pairs;
  for (const auto& [key, value] : entries) {
    pairs += (pairs.empty() ? "" : ",") + key + (value.empty() ? "" : ' ' + base64(value));
  }
  return pairs;
}

std::string TusConversation::metadata_checksum() const {
  Digest digest{"sha256"};
  digest.add(metadata());
  return base64(digest.finish());
}

// The bytes of a POST that fails cannot be resumed. So it takes one piece at most, and a second
// POST takes none.
std::optional<Request> TusConversation::creation() {
  if (server_.max_size != 0 && size() > server_.max_size) {
    throw std::runtime_error{"it has " + std::to_string(size()) +
                             " bytes, and the server takes at most " +
                             std::to_string(server_.max_size)};
  }
  const bool is_small =
      size() <= std::min({largest_piece, transfer_.chunk_size(), server_.chunk_limit.bytes()});
  const bool has_body = server_.takes_bytes_at_creation && is_small && size() > 1 && !has_posted_;
  chunk_ = has_body ? size() - 1 : 0;
  if (has_body && !sum_next_piece()) return std::nullopt;
  has_posted_ = true;
  Request request = endpoint_.request("POST", endpoint_.url());
  request.headers.push_back({"Upload-Length", std::to_string(size())});
  request.headers.push_back({"Upload-Metadata", metadata()});
  if (has_body) {
    add_body(request);
  } else {
    request.headers.push_back({"Content-Length", "0"});
  }
  return ask(std::move(request), &TusConversation::on_created);
}

void TusConversation::on_created(const Response& response) {
  // A gateway may object to the body alone. The next POST has none, and shows whether it did.
  const int status = response.status;
  if (chunk_ > 0 && status / 100 == 4 && status != 401 && status != 429) {
    server_.takes_bytes_at_creation = false;
    return;
  }
  if (!is_success(response)) endpoint_.throw_refusal("POST", response);
  url_ = endpoint_.resolve(response.header("location"));
  created_with_ = metadata_checksum();
  record_sent(sent_ = chunk_);
  if (endpoint_.withholds_credentials(url_)) {
    transfer_.notify("the upload is at another origin, which does not get your headers");
  }
  resumed_from_ = 0;
  if (chunk_ == 0) return accept(0, response);
  if (response.header("upload-offset").empty()) return;  // A HEAD asks for it.
  accept(furthest_ = offset_in(response, 0, chunk_), response);
}

void TusConversation::on_offset(const Response& response) {
  // A server may delete an upload that it has refused. But if its answer was a 5xx, it may simply
  // have lost the upload.
  if (is_gone(response) && refusal_ && refusal_->status < 500) throw_refused();
  // A finished upload that these credentials may not see belongs to another account, so it counts
  // as gone.
  if (is_gone(response) || (was_there_ && response.status == 403)) return on_gone("HEAD", response);
  if (!is_success(response)) endpoint_.throw_refusal("HEAD", response);
  const std::string length = response.header("upload-length");
  if (!length.empty() && number_in(length) != size()) {
    throw Failure{Cause::stuck, "the server's upload has another length than the file"};
  }
  const std::uint64_t offset = offset_in(response, 0, size());
  if (offset == size() && refusal_) throw_refused();
  refusal_.reset();
  if (!is_credible(offset)) return;
  was_there_ = was_there_ && offset == size();
  // An empty file is accepted by the answer that gives its address.
  if (!was_there_) is_unconfirmed_ = offset == size() && offset > 0;
  if (is_unconfirmed_)
    transfer_.notify("the server has every byte, though its last answer was lost");
  if (offset < offset_) go_back_to(offset);
  accept(offset, response);
  if (resumed_from_) return;
  resumed_from_ = offset_;
  if (!was_there_) transfer_.announce_resume(offset_);
}

// Adds one piece to the chunk's checksum. Returns true once that covers the whole chunk.
bool TusConversation::sum_next_piece() {
  if (server_.algorithm.empty()) return true;
  if (!digest_) {
    digest_.emplace(server_.algorithm);
    summed_ = 0;
  }
  const std::string_view piece =
      transfer_.source.piece(offset_ + summed_, std::min(chunk_ - summed_, largest_piece));
  digest_->add(piece);
  return (summed_ += piece.size()) == chunk_;
}

void TusConversation::add_body(Request& request) {
  request.headers.push_back({"Content-Type", "application/offset+octet-stream"});
  if (auto digest = std::exchange(digest_, std::nullopt)) {
    request.headers.push_back(
        {"Upload-Checksum", server_.algorithm + ' ' + base64(digest->finish())});
  }
  request.body_size = chunk_;
  // If libcurl repeated the last chunk by itself, that would hide that an answer was lost.
  request.may_repeat = offset_ + chunk_ < size();
  request.read_body = [this](std::uint64_t at, char* bytes, std::size_t count) {
    read_body(at, bytes, count);
  };
}

Request TusConversation::next_chunk() {
  Request request = endpoint_.request("PATCH", url_);
  request.headers.push_back({"Upload-Offset", std::to_string(offset_)});
  add_body(request);
  repeats_last_byte_ = sent_ == size();
  if (const std::uint64_t end = std::min(offset_ + chunk_, size() - 1); sent_ < end)
    record_sent(end);
  return request;
}

// The bytes go out once this returns, so the journal must know of them by then.
void TusConversation::read_body(std::uint64_t start, char* bytes, std::size_t count) {
  transfer_.source.read(offset_ + start, bytes, count);
  const std::uint64_t end = offset_ + start + count;
  while (fingerprint_ && fingerprint_->length < end) fingerprint_->extend(transfer_.source);
  if (url_.empty()) return;  // A POST has no progress to keep until it is answered.
  const std::uint64_t sent = end == size() ? end : sent_;
  if (sent != sent_ || (fingerprint_ && recorded_length_ < end)) record_sent(sent);
  unconfirmed_ = start + count;
}

Checkpoint TusConversation::checkpoint(std::uint64_t sent) const {
  Checkpoint checkpoint{transfer_.source.version(), 0, url_, sent, fingerprint_};
  checkpoint.metadata = created_with_;
  const auto cookies = cookies_.find(TusEndpoint::origin_of(url_));
  if (cookies != cookies_.end()) checkpoint.cookies = cookies->second;
  return checkpoint;
}

void TusConversation::record_sent(std::uint64_t bytes) {
  transfer_.journal.save(checkpoint(bytes));
  sent_ = bytes;
  recorded_length_ = fingerprint_ ? fingerprint_->length : 0;
}

void TusConversation::on_chunk(const Response& response) {
  if (sent_ == size() && !is_success(response) && !is_lost(response))
    on_last_byte_refused(response);
  if (is_gone(response)) return on_gone("PATCH", response);
  if (shrinks_chunks(response)) return;
  if (is_success(response)) {
    server_.chunk_limit.passed(chunk_);
    const std::uint64_t offset = offset_in(response, offset_, offset_ + chunk_);
    if (!is_credible(offset)) return;
    accept(offset, response);
  } else if (response.status != 409) {
    endpoint_.throw_refusal("PATCH", response);
  }
  idle_chunks_ = offset_ > furthest_ ? 0 : idle_chunks_ + 1;
  furthest_ = offset_;
  if (idle_chunks_ >= most_idle_chunks) {
    throw std::runtime_error{"the server's offset does not advance from " +
                             std::to_string(offset_) + " (status " +
                             std::to_string(response.status) + ")"};
  }
}

// The answer to the next HEAD tells whether the server refused the file, or only this request.
void TusConversation::on_last_byte_refused(const Response& response) {
  // If an earlier request carried the last byte too, this one may only conflict with that request.
  // Such a conflict is no verdict on the file.
  const bool is_conflict = response.status == 409 || response.status == 423;
  if (!repeats_last_byte_ || !is_conflict) refusal_ = response;
  record_sent(sent_ = size() - 1);  // `sent_` is set first, in case the journal cannot be written.
}

void TusConversation::throw_refused() {
  record_sent(sent_);  // The journal may have failed to record the refusal before.
  throw std::runtime_error{"the file was refused at its end: " +
                           endpoint_.describe("PATCH", *refusal_)};
}

// Returns whether the answer has made the chunks smaller, which is no failure.
bool TusConversation::shrinks_chunks(const Response& response) {
  ChunkLimit& limit = server_.chunk_limit;
  const int status = response.status;
  const bool is_too_large = status == 413;
  const bool is_too_slow = status == 408 || status == 504 || status == 524;
  if (!(is_too_large && limit.too_large(chunk_)) && !(is_too_slow && limit.too_slow(chunk_)))
    return false;
  transfer_.notify(
      (is_too_large ? "the server found a chunk too large (" : "a chunk took too long (") +
      std::to_string(status) + "); going on with " +
      format_size(static_cast<double>(limit.bytes())));
  return true;
}

void TusConversation::go_back_to(std::uint64_t offset) {
  if (++losses_ > most_losses)
    throw std::runtime_error{"the server keeps losing bytes that it has confirmed"};
  transfer_.notify("the server has lost bytes that it had confirmed; sending them again");
  furthest_ = offset;
  idle_chunks_ = 0;
}

void TusConversation::on_gone(const std::string& method, const Response& response) {
  if (++losses_ > most_losses) endpoint_.throw_refusal(method, response);
  start_anew("the upload has expired or is gone from the server");
}

// Returns whether the server can rightly have `offset` bytes. If it cannot, the upload starts anew.
bool TusConversation::is_credible(std::uint64_t offset) {
  if (offset <= sent_) return true;
  const std::string reason = "the server claims bytes that were never sent or that it refused";
  if (++losses_ > most_losses) throw std::runtime_error{reason + ", again and again"};
  start_anew(reason);
  return false;
}

void TusConversation::start_anew(const std::string& reason) {
  transfer_.notify(reason + "; starting anew");
  refusal_.reset();
  url_.clear();
  expires_.clear();
  was_there_ = is_unconfirmed_ = false;
  fingerprint_.emplace();
  offset_ = furthest_ = 0;
  idle_chunks_ = 0;
}

std::uint64_t TusConversation::offset_in(const Response& response, std::uint64_t least,
                                         std::uint64_t most) const {
  const std::string text = response.header("upload-offset");
  if (text.empty()) throw std::runtime_error{"the server's answer has no Upload-Offset"};
  const std::optional<std::uint64_t> offset = number_in(text);
  if (offset && *offset >= least && *offset <= most) return *offset;
  throw std::runtime_error{"the server's Upload-Offset is '" + endpoint_.quote(text) +
                           "', but must be from " + std::to_string(least) + " to " +
                           std::to_string(most)};
}

void TusConversation::accept(std::uint64_t offset, const Response& response) {
  offset_ = offset;
  knows_offset_ = true;
  if (fingerprint_ && fingerprint_->length < offset) fingerprint_.reset();
  const std::string expires = response.header("upload-expires");
  if (!expires.empty()) expires_ = endpoint_.quote(expires);
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
