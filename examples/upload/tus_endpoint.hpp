// A tus server's address and the user's credentials for it. Only this class handles those: it
// sends them to their own origin alone, and keeps them out of every message.
#pragma once

#include <string>
#include <vector>

#include "http.hpp"

namespace upload {

class TusEndpoint {
 public:
  // A user name and password in `address` become a header, unless Authorization is given.
  // Throws unless it is http or https.
  TusEndpoint(const std::string& address, std::vector<Header> headers);

  const std::string& url() const { return url_; }

  // The address of an upload, from a Location. Throws if that would give up TLS.
  std::string resolve(const std::string& location) const;
  // The same from the resume state. Empty if it is damaged.
  std::string restore(const std::string& stored) const;
  // Whether requests to `url` go without credentials that the user gave.
  bool withholds_credentials(const std::string& url) const;

  Request request(const std::string& method, const std::string& url) const;

  // The server's status and reason, for a message.
  std::string describe(const std::string& method, const Response& response) const;
  // Throws that: as a Transient if trying again may help.
  [[noreturn]] void throw_refusal(const std::string& method, const Response& response) const;
  // A server's words, cut short and without any credential that it echoed.
  std::string quote(const std::string& text) const;

 private:
  void add_secret(const std::string& secret);

  std::string url_;
  std::string origin_;
  std::vector<Header> headers_;
  std::vector<std::string> secrets_;
};

}  // namespace upload
