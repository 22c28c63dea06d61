#include "tus_server.hpp"

#include <algorithm>
#include <utility>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

constexpr std::size_t most_idle_connections = 64;
constexpr std::chrono::minutes longest_idle{1};

// Asks the application for its headers, and returns whether they have changed.
bool ask_for_headers(const Job& job, TusEndpoint& endpoint) {
  return job.options.headers && endpoint.set_headers(job.options.headers());
}

class TusUpload final : public Target {
 public:
  TusUpload(TusEndpoint& endpoint, Connections& connections, Transfer transfer)
      : job_(transfer.job),
        endpoint_(endpoint),
        connections_(connections),
        connection_(connections.take(endpoint.url())),
        conversation_(endpoint, connection_->facts, transfer) {}

  // An open PATCH would keep the upload locked on the server.
  ~TusUpload() override {
    if (connection_) connection_->http.abandon();
  }

  Advance advance(std::uint64_t allowance) override {
    if (finish()) return {conversation_.offset(), 0, true};
    conversation_.read_ahead();
    Http& http = connection_->http;
    if (!http.is_busy()) {
      ask_for_headers(job_, endpoint_);
      std::optional<Request> request = conversation_.next_request();
      if (!request) return {conversation_.offset()};
      http.begin(std::move(*request));
    }
    Http::Pumped pumped = pump(allowance);
    if (pumped.response) hear(*pumped.response);
    // It finishes in this very step, since a cancel before the next would lose the verdict.
    return {conversation_.offset(), pumped.sent, finish(), std::move(pumped.wait),
            conversation_.unconfirmed()};
  }

  void announce_stop() const override { conversation_.announce_expiry(); }

  Receipt receipt() const override {
    return {conversation_.url(),          0,
            conversation_.resumed_from(), 0,
            conversation_.was_there(),    conversation_.is_confirmed()};
  }

 private:
  bool finish() {
    if (!conversation_.finish()) return false;
    connections_.give_back(std::move(connection_));
    return true;
  }

  Http::Pumped pump(std::uint64_t allowance) try {
    return connection_->http.pump(allowance);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::transient || !conversation_.has_asked_endpoint()) throw;
    throw Unreachable{failure.what(), failure.retry_after()};
  }

  // Whether an error is about the whole server. Any other, such as a 500, may be this file's alone.
  bool turns_all_away(const Response& response) const {
    const bool is_overloaded = response.status == 429 || response.status == 503;
    if (conversation_.has_asked_endpoint()) return is_overloaded || is_lost(response);
    return is_overloaded && response.retry_after.count() > 0;
  }

  // After a 401, the token may have expired on its way, and the application may have a new one by
  // now. New headers are tried only once at an offset, since some applications make a new token for
  // each request, and the tries would never end.
  void hear(const Response& response) try {
    conversation_.hear(response);
    if (conversation_.offset() > refused_at_.value_or(0)) refused_at_.reset();
  } catch (const Failure& failure) {
    if (turns_all_away(response)) throw Unreachable{failure.what(), failure.retry_after()};
    if (failure.cause() != Cause::unauthorized || refused_at_ || !ask_for_headers(job_, endpoint_))
      throw;
    refused_at_ = conversation_.offset();
    job_.notify("the server has refused the credentials; trying the new ones");
  }

  std::optional<std::uint64_t> refused_at_;  // The offset at the last 401.
  const Job& job_;
  TusEndpoint& endpoint_;
  Connections& connections_;
  std::unique_ptr<Connections::Connection> connection_;
  TusConversation conversation_;
};

}  // namespace

std::unique_ptr<Connections::Connection> Connections::take(const std::string& url) {
  std::unique_lock lock{mutex_};
  while (!idle_.empty() && Clock::now() - idle_.back()->last_used > longest_idle) idle_.pop_back();
  const auto found = std::find_if(idle_.begin(), idle_.end(),
                                  [&](const auto& connection) { return connection->url == url; });
  if (found != idle_.end()) {
    std::unique_ptr<Connection> connection = std::move(*found);
    idle_.erase(found);
    return connection;
  }
  lock.unlock();
  auto connection = std::make_unique<Connection>();
  connection->url = url;
  return connection;
}

void Connections::give_back(std::unique_ptr<Connection> connection) {
  connection->last_used = Clock::now();
  const std::lock_guard lock{mutex_};
  idle_.push_front(std::move(connection));
  if (idle_.size() > most_idle_connections) idle_.pop_back();
}

TusServer::TusServer(const Job& job, Connections& connections)
    : job_(job),
      connections_(connections),
      endpoint_(job.destination, {job.options.cacert, job.options.idle_timeout}),
      key_(upload_key(job, endpoint_.url())) {}

std::unique_ptr<Target> TusServer::open(Transfer transfer) {
  return std::make_unique<TusUpload>(endpoint_, connections_, transfer);
}

void TusServer::discard(const Checkpoint& checkpoint) {
  const std::string url = endpoint_.restore(checkpoint.url);
  if (url.empty()) return;
  ask_for_headers(job_, endpoint_);
  Request request = endpoint_.request("DELETE", url);
  request.cookies = checkpoint.cookies;
  const Response response = Http{}.fetch(std::move(request));
  // A server without the termination extension is left to expire the upload. So is a server that
  // answers 403 because the upload belongs to another account. The state must be removed even then,
  // or the file could never be uploaded from here again.
  const bool unsupported = response.status == 405 || response.status == 501;
  if (response.status == 403) {
    job_.notify(endpoint_.describe("DELETE", response) + "; it is only forgotten here");
  } else if (!is_success(response) && !is_gone(response) && !unsupported) {
    endpoint_.throw_refusal("DELETE", response);
  }
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
