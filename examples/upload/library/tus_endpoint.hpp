// A tus server's address and the user's credentials for it. Only this class handles those: it
// sends them to their own origin alone, and keeps them out of every message.
#pragma once

#include <string>
#include <vector>

#include "http.hpp"

namespace activo::upload::detail {

inline bool is_success(const Response& response) { return response.status / 100 == 2; }
inline bool is_gone(const Response& response) {
  return response.status == 404 || response.status == 410;
}

class TusEndpoint {
 public:
  // A user name and password in `address` become a header, unless Authorization is given.
  // Throws unless it is http or https.
  explicit TusEndpoint(const std::string& address, HttpSettings settings = {});

  // For the requests from now on. Returns whether they differ from the last. Throws if one is bad.
  bool set_headers(const std::vector<Header>& headers);

  const std::string& url() const { return url_; }

  // The address of an upload, from a Location. Throws if that would give up TLS.
  std::string resolve(const std::string& location) const;
  // The same from the resume state. Empty if it is damaged.
  std::string restore(const std::string& stored) const;
  // Whether requests to `url` go without credentials that the user gave.
  bool withholds_credentials(const std::string& url) const;

  static std::string origin_of(const std::string& url);

  Request request(const std::string& method, const std::string& url) const;

  // The server's status and reason, for a message.
  std::string describe(const std::string& method, const Response& response) const;
  // Throws that: as a transient Failure if trying again may help.
  [[noreturn]] void throw_refusal(const std::string& method, const Response& response) const;
  // A server's words, cut short and without any credential that it echoed.
  std::string quote(const std::string& text) const;

 private:
  void add_secret(const std::string& secret);

  std::string url_;
  std::string origin_;
  HttpSettings settings_;
  std::string user_;
  std::string password_;
  std::vector<Header> headers_;
  std::vector<std::string> secrets_;  // Of the last two sets of headers, the older first.
  std::size_t older_secrets_ = 0;
};

}  // namespace activo::upload::detail
