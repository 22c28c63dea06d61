#include "tus.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>
#include <stdexcept>

#include "sizes.hpp"
#include "text.hpp"

namespace upload {
namespace {

constexpr int most_losses = 3;       // Times in one run that the server may lose all or part of it.
constexpr int most_idle_chunks = 3;  // Answers in a row that may leave the offset where it was.
constexpr std::uint64_t smallest_chunk = 1024;

bool is_success(const Response& response) { return response.status / 100 == 2; }
bool is_gone(const Response& response) { return response.status == 404 || response.status == 410; }

// A gateway says that it got no answer, so the server's own is lost. Cloudflare's are from 520 on.
bool is_lost(const Response& response) {
  const int status = response.status;
  return status == 502 || status == 504 || (status >= 520 && status <= 524);
}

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

class TusUpload final : public Target {
 public:
  TusUpload(const TusEndpoint& endpoint, const TusSettings& settings, Transfer transfer)
      : conversation_(endpoint, settings, transfer), http_(settings.http) {}

  Advance advance(std::uint64_t allowance) override {
    if (conversation_.finish()) return {conversation_.offset(), 0, true};
    if (!http_.is_busy()) {
      std::optional<Request> request = conversation_.next_request();
      if (!request) return {conversation_.offset()};
      http_.begin(std::move(*request));
    }
    Http::Pumped pumped = http_.pump(allowance);
    if (pumped.response) conversation_.hear(*pumped.response);
    return {conversation_.offset(), pumped.sent, false, std::move(pumped.wait)};
  }

  // An open PATCH would keep the upload locked on the server.
  void interrupt() noexcept override {
    http_.abandon();
    conversation_.announce_expiry();
  }

  std::string location() const override { return conversation_.url(); }
  std::uint64_t resumed_from() const override { return conversation_.resumed_from(); }

 private:
  TusConversation conversation_;
  Http http_;
};

}  // namespace

TusConversation::TusConversation(const TusEndpoint& endpoint, const TusSettings& settings,
                                 Transfer transfer)
    : endpoint_(endpoint),
      settings_(settings),
      transfer_(transfer),
      chunk_size_(settings.chunk_size) {
  if (const auto checkpoint = transfer.journal.load_for(transfer.source, transfer.notify)) {
    url_ = endpoint_.restore(checkpoint->url);
    if (url_.empty()) transfer.notify(damaged_state_note);
    sent_ = checkpoint->sent.value_or(0);
    // With no good record, any offset is believed but the one that would end the upload.
    if ((!checkpoint->sent || transfer.journal.may_be_behind()) && size() > 0) sent_ = size() - 1;
  }
}

std::optional<Request> TusConversation::next_request() {
  if (!knows_server_)
    return ask(endpoint_.request("OPTIONS", endpoint_.url()), &TusConversation::on_options);
  if (url_.empty()) return ask(creation(), &TusConversation::on_created);
  if (!knows_offset_) return ask(endpoint_.request("HEAD", url_), &TusConversation::on_offset);
  chunk_ = std::min(chunk_size_, size() - offset_);
  if (!algorithm_.empty() && !sum_next_piece()) return std::nullopt;
  return ask(next_chunk(), &TusConversation::on_chunk);
}

bool TusConversation::finish() const {
  if (!knows_offset_ || offset_ < size()) return false;
  transfer_.source.check_unchanged();
  transfer_.journal.clear();
  return true;
}

void TusConversation::announce_expiry() const {
  if (!expires_.empty()) transfer_.notify("the server keeps the upload until " + expires_);
}

Request TusConversation::ask(Request request, Handler on_response) {
  on_response_ = on_response;
  knows_offset_ = false;
  return request;
}

// OPTIONS is optional, and often needs no credentials or is blocked. POST will tell.
void TusConversation::on_options(const Response& response) {
  if (response.status > 501 || response.status == 429) endpoint_.throw_refusal("OPTIONS", response);
  knows_server_ = true;
  if (!is_success(response)) return;
  max_size_ = number_in(response.header("tus-max-size")).value_or(0);
  if (!lists(response.header("tus-extension"), "checksum")) return;
  // The last that it offers wins.
  for (const char* const name : {"md5", "sha512", "sha1", "sha256"}) {
    if (lists(response.header("tus-checksum-algorithm"), name)) algorithm_ = name;
  }
}

Request TusConversation::creation() const {
  if (max_size_ != 0 && size() > max_size_) {
    throw std::runtime_error{"it has " + std::to_string(size()) +
                             " bytes, and the server takes at most " + std::to_string(max_size_)};
  }
  auto metadata = settings_.metadata;
  metadata.emplace("filename", transfer_.source.name());
  std::string pairs;
  for (const auto& [key, value] : metadata) {
    pairs += (pairs.empty() ? "" : ",") + key + (value.empty() ? "" : ' ' + base64(value));
  }
  Request request = endpoint_.request("POST", endpoint_.url());
  request.headers.insert(request.headers.end(), {{"Upload-Length", std::to_string(size())},
                                                 {"Upload-Metadata", pairs},
                                                 {"Content-Length", "0"}});
  return request;
}

void TusConversation::on_created(const Response& response) {
  if (!is_success(response)) endpoint_.throw_refusal("POST", response);
  const std::string url = endpoint_.resolve(response.header("location"));
  transfer_.journal.save({transfer_.source.version(), 0, url, 0});
  url_ = url;
  sent_ = 0;
  if (endpoint_.withholds_credentials(url_)) {
    transfer_.notify("the upload is at another origin, which does not get your headers");
  }
  resumed_from_ = 0;
  accept(0, response);
}

void TusConversation::on_offset(const Response& response) {
  // A server may delete what it has refused. After an error of its own, it may just have lost it.
  if (is_gone(response) && refusal_ && refusal_->status < 500) throw_refused();
  if (is_gone(response)) return on_gone("HEAD", response);
  if (!is_success(response)) endpoint_.throw_refusal("HEAD", response);
  const std::string length = response.header("upload-length");
  if (!length.empty() && number_in(length) != size()) {
    throw std::runtime_error{
        "the server's upload has another length than the file; discard it "
        "with --abort"};
  }
  const std::uint64_t offset = offset_in(response, 0, size());
  if (offset == size() && refusal_) throw_refused();
  refusal_.reset();
  if (!is_credible(offset)) return;
  if (offset == size() && offset > 0) {
    transfer_.notify("the server has every byte, though its last answer was lost");
  }
  if (offset < offset_) go_back_to(offset);
  accept(offset, response);
  if (!resumed_from_) transfer_.announce_resume(resumed_from_.emplace(offset_));
}

// Returns true once the whole chunk is summed.
bool TusConversation::sum_next_piece() {
  if (!digest_) {
    digest_.emplace(algorithm_);
    summed_ = 0;
  }
  std::string piece(std::min(chunk_ - summed_, largest_piece), '\0');
  transfer_.source.read(offset_ + summed_, piece.data(), piece.size());
  digest_->add(piece);
  return (summed_ += piece.size()) == chunk_;
}

Request TusConversation::next_chunk() {
  Request request = endpoint_.request("PATCH", url_);
  request.headers.push_back({"Upload-Offset", std::to_string(offset_)});
  request.headers.push_back({"Content-Type", "application/offset+octet-stream"});
  if (auto digest = std::exchange(digest_, std::nullopt)) {
    request.headers.push_back({"Upload-Checksum", algorithm_ + ' ' + base64(digest->finish())});
  }
  request.body_size = chunk_;
  request.may_repeat = offset_ + chunk_ < size();  // It would hide that an answer was lost.
  request.read_body = [this](std::uint64_t at, char* bytes, std::size_t count) {
    transfer_.source.read(offset_ + at, bytes, count);
    if (offset_ + at + count == size() && sent_ < size()) record_sent(size());
  };
  repeats_last_byte_ = sent_ == size();
  if (const std::uint64_t end = std::min(offset_ + chunk_, size() - 1); sent_ < end)
    record_sent(end);
  return request;
}

void TusConversation::record_sent(std::uint64_t bytes) {
  transfer_.journal.save({transfer_.source.version(), 0, url_, bytes});
  sent_ = bytes;
}

void TusConversation::on_chunk(const Response& response) {
  if (sent_ == size() && !is_success(response) && !is_lost(response))
    on_last_byte_refused(response);
  if (is_gone(response)) return on_gone("PATCH", response);
  if (response.status == 413 && chunk_ > smallest_chunk) return shrink_chunks();
  if (is_success(response)) {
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

// The next HEAD tells whether the server refused the file, or only this request.
void TusConversation::on_last_byte_refused(const Response& response) {
  // The earlier request may be what this one conflicts with. That is no verdict on the file.
  const bool is_conflict = response.status == 409 || response.status == 423;
  if (!repeats_last_byte_ || !is_conflict) refusal_ = response;
  record_sent(sent_ = size() - 1);  // For this run it counts even if it cannot be recorded.
}

void TusConversation::throw_refused() {
  record_sent(sent_);  // In case that has failed before.
  throw std::runtime_error{"the file was refused at its end: " +
                           endpoint_.describe("PATCH", *refusal_)};
}

// To the next lower power of two, since some servers want multiples of 256 KiB.
void TusConversation::shrink_chunks() {
  for (chunk_size_ = smallest_chunk; chunk_size_ * 2 < chunk_;) chunk_size_ *= 2;
  transfer_.notify("the server found a chunk too large (413); going on with " +
                   format_size(static_cast<double>(chunk_size_)));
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

// If it is not, the upload starts anew.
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
  const std::string expires = response.header("upload-expires");
  if (!expires.empty()) expires_ = endpoint_.quote(expires);
}

TusServer::TusServer(const std::string& address, TusSettings settings)
    : settings_(std::move(settings)), endpoint_(address, settings_.headers) {}

std::unique_ptr<Target> TusServer::open(const fs::path& /*file*/, Transfer transfer) const {
  return std::make_unique<TusUpload>(endpoint_, settings_, transfer);
}

void TusServer::discard(const fs::path& /*file*/, const Checkpoint& checkpoint) const {
  const std::string url = endpoint_.restore(checkpoint.url);
  if (url.empty()) return;
  const Response response = Http{settings_.http}.fetch(endpoint_.request("DELETE", url));
  // A server without the termination extension is left to expire it.
  const bool unsupported = response.status == 405 || response.status == 501;
  if (!is_success(response) && !is_gone(response) && !unsupported) {
    endpoint_.throw_refusal("DELETE", response);
  }
}

}  // namespace upload
