// One HTTP request at a time, through libcurl, in pieces that never block.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <curl/curl.h>

#include "background.hpp"
#include "base.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

struct HttpSettings {
  fs::path cacert;  // Empty for the system's certificates.
  std::chrono::milliseconds idle_timeout{};
};

struct Request {
  std::string method;
  std::string url;
  std::vector<Header> headers;
  HttpSettings settings;
  std::vector<std::string> cookies{};  // The cookies from the same origin's last answer.
  std::uint64_t body_size = 0;
  // Fills `bytes` with a part of the body. An exception that it throws comes out of pump().
  std::function<void(std::uint64_t offset, char* bytes, std::size_t count)> read_body{};
  // Whether libcurl may repeat the request by itself, after the whole body has gone out and no
  // answer has come.
  bool may_repeat = true;
};

struct Response {
  int status = 0;
  std::string reason;
  std::map<std::string, std::string> headers;  // By lower-case name.
  bool has_whole_head = false;
  std::string body;
  std::chrono::seconds retry_after{};
  // The request's cookies, as the answer has changed them. Each is a line of a Netscape cookie
  // file. None has the name of a cookie in the request's headers.
  std::vector<std::string> cookies;

  // Takes the next line of the status and headers. A status line starts the response over, as after
  // "100 Continue".
  void add_line(const std::string& line);

  // Returns an empty string if the response has no such header.
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string{} : found->second;
  }
};

// An HTTP client. It keeps its connection from one request to the next, but no other state. It
// follows no redirect, and it verifies TLS certificates.
class Http {
 public:
  struct Pumped {
    std::uint64_t sent = 0;
    std::optional<Response> response{};  // Set once the request is over.
    std::optional<Future<void>> wait{};  // Do not pump again until this ends.
  };

  Http();
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;
  ~Http();

  bool is_busy() const { return request_.has_value(); }
  void begin(Request request);

  // Sends what the socket will take, up to `allowance` bytes of the body. Throws if the request
  // has failed, with a transient Failure unless trying again cannot help.
  Pumped pump(std::uint64_t allowance);

  // Drops the request, and its connection if it is unfinished.
  void abandon() noexcept;

  // Makes a request that has no body, and blocks until the answer has come.
  Response fetch(Request request);

 private:
  template <class Value>
  void set(CURLoption option, Value value);
  void set_headers(const Request& request);
  std::vector<std::string> cookies();
  bool perform();
  void wait_for_socket();
  std::uint64_t bytes_delivered();
  Response finish(CURLcode result);

  static std::size_t on_body_wanted(char* bytes, std::size_t size, std::size_t count, void* self);
  static int on_rewind(void* self, curl_off_t offset, int origin);
  static std::size_t on_header(char* bytes, std::size_t size, std::size_t count, void* self);
  static std::size_t on_body(char* bytes, std::size_t size, std::size_t count, void* self);

  // The state of the current request. While `wait_` has not ended, only the helper thread may touch
  // this state and libcurl's handles.
  struct Exchange {
    Response response;
    std::size_t answer_size = 0;
    std::uint64_t body_offset = 0;
    std::uint64_t allowance = 0;
    std::uint64_t delivered = 0;
    // The time since anything last moved. Only waits for the socket count, so a paused upload does
    // not time out.
    Clock::duration silence{};
    std::exception_ptr error;
    bool body_wanted = false;
    bool paused = false;
  };

  // libcurl may use these two members until its handles are gone, so they are declared first.
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::vector<char> error_text_ = std::vector<char>(CURL_ERROR_SIZE);
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_;
  std::unique_ptr<CURL, void (*)(CURL*)> easy_;
  std::optional<Request> request_;
  Exchange exchange_;
  std::optional<Future<void>> wait_;
  Background background_;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
