#include "tus_endpoint.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "digest.hpp"
#include "errors.hpp"
#include "text.hpp"

namespace upload {
namespace {

class Url {
 public:
  // Each may be relative to the one before.
  Url(std::initializer_list<std::string> steps) {
    if (!url_) throw std::bad_alloc{};
    for (const std::string& step : steps) {
      valid_ = valid_ && curl_url_set(url_.get(), CURLUPART_URL, step.c_str(), 0) == CURLUE_OK;
    }
  }

  bool is_secure() const { return get(CURLUPART_SCHEME) == "https"; }
  bool is_http() const { return valid_ && (is_secure() || get(CURLUPART_SCHEME) == "http"); }

  std::string origin() const {
    return get(CURLUPART_SCHEME) + "://" + lower_case(get(CURLUPART_HOST)) + ':' +
           get(CURLUPART_PORT, CURLU_DEFAULT_PORT);
  }

  std::string login() const {
    return get(CURLUPART_USER, CURLU_URLDECODE) + ':' + get(CURLUPART_PASSWORD, CURLU_URLDECODE);
  }

  std::string without_login() {
    curl_url_set(url_.get(), CURLUPART_USER, nullptr, 0);
    curl_url_set(url_.get(), CURLUPART_PASSWORD, nullptr, 0);
    return get(CURLUPART_URL);
  }

 private:
  std::string get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    curl_url_get(url_.get(), part, &text, flags);
    const std::unique_ptr<char, void (*)(void*)> owner{text, curl_free};
    return text ? text : "";
  }

  std::unique_ptr<CURLU, void (*)(CURLU*)> url_{curl_url(), curl_url_cleanup};
  bool valid_ = true;
};

bool may_pass(const std::string& method, int status) {
  // tusd answers 400 to a PATCH that was interrupted.
  return status == 408 || status == 423 || status == 429 || status == 460 ||
         (status == 400 && method == "PATCH") || (status >= 500 && status != 501 && status != 505);
}

}  // namespace

TusEndpoint::TusEndpoint(const std::string& address, std::vector<Header> headers)
    : headers_(std::move(headers)) {
  Url url{address};
  if (!url.is_http()) {
    throw std::runtime_error{"the destination is not a valid http:// or https:// address"};
  }
  if (url.login() != ":") headers_.push_back({"Authorization", "Basic " + base64(url.login())});
  url_ = url.without_login();
  origin_ = url.origin();
}

std::string TusEndpoint::resolve(const std::string& location) const {
  Url url{url_, location};
  const auto is_ascii = [](unsigned char c) { return c >= ' ' && c < 0x7f; };
  if (location.empty() || !url.is_http() ||
      !std::all_of(location.begin(), location.end(), is_ascii)) {
    throw std::runtime_error{"the server gave no valid Location for the upload"};
  }
  if (Url{url_}.is_secure() && !url.is_secure()) {
    throw std::runtime_error{"the server's Location is at " + url.origin() +
                             ", which would give up TLS; its proxy may need to send "
                             "X-Forwarded-Proto"};
  }
  return url.without_login();
}

bool TusEndpoint::withholds_credentials(const std::string& url) const {
  return !headers_.empty() && Url{url}.origin() != origin_;
}

Request TusEndpoint::request(const std::string& method, const std::string& url) const {
  Request request{method, url, withholds_credentials(url) ? std::vector<Header>{} : headers_};
  if (method != "OPTIONS") request.headers.push_back({"Tus-Resumable", "1.0.0"});
  return request;
}

void TusEndpoint::throw_refusal(const std::string& method, const Response& response) const {
  std::string text = "the server answered " + method + " with " + std::to_string(response.status);
  if (!response.reason.empty()) text += ' ' + quote(response.reason);
  const std::string body = trimmed(response.body);
  if (!body.empty() && body.front() != '<') text += ": " + quote(body);
  if (may_pass(method, response.status)) throw Transient{text};
  if (response.status == 401 || response.status == 403) {
    text += "; run again with valid credentials to go on";
  } else if (response.status / 100 == 3) {
    text += "; redirects are not followed, so give the final address";
  }
  throw std::runtime_error{text};
}

std::string TusEndpoint::quote(std::string text) const {
  constexpr std::size_t shortest_secret = 4;
  constexpr std::size_t longest_quote = 200;
  for (const Header& header : headers_) {
    // In "Bearer abc", the secret is the last word.
    for (const std::string& secret :
         {header.value, header.value.substr(header.value.rfind(' ') + 1)}) {
      if (secret.size() < shortest_secret) continue;
      for (std::size_t at = 0; (at = text.find(secret, at)) < longest_quote; ++at) {
        text.replace(at, secret.size(), "***");
      }
    }
  }
  return text.substr(0, longest_quote);
}

}  // namespace upload
