// A tus server's address, and the user's credentials for it. Only this class handles the
// credentials. It sends them to the origin of that address alone, and keeps them out of every error
// message.
#pragma once

#include <string>
#include <vector>

#include "http.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

inline bool is_success(const Response& response) { return response.status / 100 == 2; }
inline bool is_gone(const Response& response) {
  return response.status == 404 || response.status == 410;
}
// Whether a gateway says that it got no answer from the server, so that the server's own answer is
// lost. The statuses from 520 on are Cloudflare's.
inline bool is_lost(const Response& response) {
  const int status = response.status;
  return status == 502 || status == 504 || (status >= 520 && status <= 524);
}

class TusEndpoint {
 public:
  // A user name and password in `address` become an Authorization header, unless set_headers() is
  // given one. Throws unless the address is http or https.
  explicit TusEndpoint(const std::string& address, HttpSettings settings = {});

  // Sets the headers for all later requests, and returns whether they differ from the last ones.
  // Throws if a header is not valid.
  bool set_headers(const std::vector<Header>& headers);

  const std::string& url() const { return url_; }

  // Turns a Location header into an upload's address. Throws if the address is not valid, or would
  // give up TLS.
  std::string resolve(const std::string& location) const;
  // Like resolve(), for an address from the resume state. Returns an empty string if that is
  // damaged.
  std::string restore(const std::string& stored) const;
  // Whether requests to `url` go without credentials that the user gave.
  bool withholds_credentials(const std::string& url) const;

  static std::string origin_of(const std::string& url);

  Request request(const std::string& method, const std::string& url) const;

  // The server's status and reason, for a message.
  std::string describe(const std::string& method, const Response& response) const;
  // Throws an error with the text of describe(). It is a transient Failure if trying again may
  // help.
  [[noreturn]] void throw_refusal(const std::string& method, const Response& response) const;
  // Returns a server's text, cut short and with any credential that it echoed hidden.
  std::string quote(const std::string& text) const;

 private:
  void add_secret(const std::string& secret);

  std::string url_;
  std::string origin_;
  HttpSettings settings_;
  std::string user_;
  std::string password_;
  std::vector<Header> headers_;
  // The secrets of the last two sets of headers, the older set first.
  std::vector<std::string> secrets_;
  std::size_t older_secrets_ = 0;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
