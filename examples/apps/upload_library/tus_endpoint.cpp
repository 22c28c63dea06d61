#include "tus_endpoint.hpp"

#include <algorithm>
#include <stdexcept>

#include "checks.hpp"
#include "cookies.hpp"
#include "http_errors.hpp"
#include "url.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

bool may_pass(const std::string& method, int status) {
  // tusd answers 400 to a PATCH that was interrupted.
  return is_temporary(status) || status == 423 || status == 460 ||
         (status == 400 && method == "PATCH");
}

}  // namespace

TusEndpoint::TusEndpoint(const std::string& address, HttpSettings settings)
    : settings_(std::move(settings)) {
  Url url{address};
  if (!url.is_http()) {
    throw std::runtime_error{"the destination is not a valid http:// or https:// address"};
  }
  user_ = url.user();
  password_ = url.password();
  url_ = url.without_login();
  origin_ = url.origin();
  set_headers({});
}

bool TusEndpoint::set_headers(const std::vector<Header>& headers) {
  check_headers(headers);
  std::vector<Header> all = headers;
  const auto authorizes = [](const Header& header) {
    return lower_case(header.name) == "authorization";
  };
  if (!(user_ + password_).empty() && std::none_of(all.begin(), all.end(), authorizes)) {
    all.push_back({"Authorization", "Basic " + base64(user_ + ':' + password_)});
  }
  const auto same = [](const Header& a, const Header& b) {
    return a.name == b.name && a.value == b.value;
  };
  if (std::equal(all.begin(), all.end(), headers_.begin(), headers_.end(), same)) return false;
  headers_ = std::move(all);
  secrets_.erase(secrets_.begin(), secrets_.begin() + static_cast<std::ptrdiff_t>(older_secrets_));
  older_secrets_ = secrets_.size();
  // A login with no password may have a token as its user name.
  add_secret(password_.empty() ? user_ : password_);
  for (const Header& header : headers_) {
    add_secret(header.value);
    add_secret(header.value.substr(header.value.rfind(' ') + 1));  // As in "Bearer abc".
  }
  for (const auto& cookie : cookies_in(headers_)) add_secret(cookie.second);
  return true;
}

std::string TusEndpoint::resolve(const std::string& location) const {
  Url url{url_, location};
  std::string resolved = url.without_login();
  const auto is_plain = [](unsigned char c) { return std::isgraph(c) != 0; };
  if (location.empty() || location != printable(location) || !url.is_http() ||
      !std::all_of(resolved.begin(), resolved.end(), is_plain)) {
    throw std::runtime_error{"the server gave no valid Location for the upload"};
  }
  if (Url{url_}.is_secure() && !url.is_secure()) {
    throw std::runtime_error{"the server's Location is at " + quote(url.origin()) +
                             ", which would give up TLS; its proxy may need to send "
                             "X-Forwarded-Proto"};
  }
  return resolved;
}

std::string TusEndpoint::restore(const std::string& stored) const try {
  return Url{stored}.is_http() ? resolve(stored) : std::string{};
} catch (const std::runtime_error&) {
  return {};
}

std::string TusEndpoint::origin_of(const std::string& url) { return Url{url}.origin(); }

bool TusEndpoint::withholds_credentials(const std::string& url) const {
  return !headers_.empty() && Url{url}.origin() != origin_;
}

Request TusEndpoint::request(const std::string& method, const std::string& url) const {
  Request request{method, url, withholds_credentials(url) ? std::vector<Header>{} : headers_,
                  settings_};
  if (method != "OPTIONS") request.headers.push_back({"Tus-Resumable", "1.0.0"});
  return request;
}

std::string TusEndpoint::describe(const std::string& method, const Response& response) const {
  std::string text = "the server answered " + method + " with " + std::to_string(response.status);
  if (!response.reason.empty()) text += ' ' + quote(response.reason);
  const std::string body = trimmed(response.body);
  if (!body.empty() && body.front() != '<') text += ": " + quote(body);
  return text;
}

void TusEndpoint::throw_refusal(const std::string& method, const Response& response) const {
  std::string text = describe(method, response);
  if (may_pass(method, response.status))
    throw Failure{Cause::transient, text, response.retry_after};
  if (response.status == 401 || response.status == 403) {
    text += "; run again with valid credentials to go on";
  } else if (response.status / 100 == 3) {
    text += "; redirects are not followed, so give the final address";
  }
  if (response.status == 401) throw Failure{Cause::unauthorized, text};
  if (response.status == 403 && method == "HEAD") throw Failure{Cause::stuck, text};
  throw std::runtime_error{text};
}

// All secrets are looked for in the original text, in one pass, so that hiding one secret cannot
// spoil the search for another.
std::string TusEndpoint::quote(const std::string& text) const {
  constexpr std::size_t longest_quote = 200;
  std::string shown;
  std::size_t hidden_until = 0;
  for (std::size_t at = 0; at < text.size() && shown.size() < longest_quote; ++at) {
    const bool was_hidden = at < hidden_until;
    for (const std::string& secret : secrets_) {
      if (text.compare(at, secret.size(), secret) == 0)
        hidden_until = std::max(hidden_until, at + secret.size());
    }
    if (at >= hidden_until) {
      shown += text[at];
    } else if (!was_hidden) {
      shown += "***";
    }
  }
  return shown;
}

void TusEndpoint::add_secret(const std::string& secret) {
  constexpr std::size_t shortest_secret = 4;  // Hiding shorter words would garble every message.
  if (secret.size() >= shortest_secret) secrets_.push_back(secret);
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
