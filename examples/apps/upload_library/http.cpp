// The body is sent by pump(), on the caller's thread. Waiting for the socket is left to a helper
// thread, and so is all that comes before the body, since setting up TLS can take a while.
#include "http.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "cookies.hpp"
#include "http_errors.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t longest_answer = std::size_t{1024} * 1024;
constexpr std::size_t most_cookie_bytes = std::size_t{16} * 1024;
constexpr std::chrono::seconds slowest_answer{5};  // From its status line to its end.

CURLM* new_multi() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  return started == CURLE_OK ? curl_multi_init() : nullptr;
}

void check(CURLMcode result) {
  if (result != CURLM_OK) throw std::runtime_error{curl_multi_strerror(result)};
}

bool is_refusal(const Response& response) { return response.status >= 300; }

std::runtime_error endless_answer(const Response& response) {
  return std::runtime_error{"the server's answer (status " + std::to_string(response.status) +
                            ") does not end"};
}

}  // namespace

void Response::add_line(const std::string& line) {
  if (line.rfind("HTTP/", 0) == 0) {
    *this = {};
    std::string version;
    std::istringstream words{line};
    std::getline(words >> version >> status, reason);
    reason = trimmed(reason);
  } else if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
    std::string& value = headers[lower_case(line.substr(0, colon))];
    value += (value.empty() ? "" : ",") + trimmed(line.substr(colon + 1));
  } else if (status >= 200 && trimmed(line).empty()) {
    has_whole_head = true;
  }
}

Http::Http() : multi_(new_multi(), curl_multi_cleanup), easy_(curl_easy_init(), curl_easy_cleanup) {
  if (!multi_ || !easy_) throw std::runtime_error{"libcurl cannot start"};
}

Http::~Http() { abandon(); }

template <class Value>
void Http::set(CURLoption option, Value value) {
  const CURLcode result = curl_easy_setopt(easy_.get(), option, value);
  if (result != CURLE_OK) throw std::runtime_error{curl_easy_strerror(result)};
}

void Http::set_headers(const Request& request) {
  set(CURLOPT_COOKIEFILE, "");  // This turns the cookie engine on.
  set(CURLOPT_COOKIELIST, "ALL");
  for (const std::string& cookie : request.cookies) set(CURLOPT_COOKIELIST, cookie.c_str());
  // An empty "Expect:" keeps libcurl from waiting a second for a server that ignores that header.
  // Below, "Name;" is how libcurl is told to send an empty value.
  headers_.reset(curl_slist_append(nullptr, "Expect:"));
  // A request may have only one Cookie header, so the user's cookies join the server's.
  std::string own_cookies;
  for (const auto& [name, value] : request.headers) {
    if (!request.cookies.empty() && lower_case(name) == "cookie") {
      own_cookies += (own_cookies.empty() ? "" : "; ") + value;
      continue;
    }
    const std::string line = name + (value.empty() ? ";" : ": " + value);
    if (!headers_ || !curl_slist_append(headers_.get(), line.c_str())) throw std::bad_alloc{};
  }
  if (!own_cookies.empty()) set(CURLOPT_COOKIE, own_cookies.c_str());
  set(CURLOPT_HTTPHEADER, headers_.get());
}

std::vector<std::string> Http::cookies() {
  curl_slist* list = nullptr;
  curl_easy_getinfo(easy_.get(), CURLINFO_COOKIELIST, &list);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> owner{list, curl_slist_free_all};
  std::vector<std::string> lines;
  for (std::size_t bytes = 0; list; list = list->next) {
    std::string line = list->data;
    if (bytes + line.size() > most_cookie_bytes) continue;
    bytes += line.size();
    lines.push_back(std::move(line));
  }
  return lines;
}

void Http::begin(Request request) {
  // In libcurl 7.88, a reset leaks the list of cookie files.
  set(CURLOPT_COOKIEFILE, static_cast<const char*>(nullptr));
  curl_easy_reset(easy_.get());
  exchange_ = {};
  error_text_.front() = '\0';
  request.cookies = without_users_cookies(std::move(request.cookies), request.headers);
  set_headers(request);
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_NOBODY, request.method == "HEAD" ? 1L : 0L);
  set(CURLOPT_USERAGENT, "activo-upload");
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_ERRORBUFFER, error_text_.data());
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, this);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  set(CURLOPT_QUICK_EXIT, 1L);  // Ctrl-C need not wait for a name lookup.
#endif
  if (!request.settings.cacert.empty()) {
    set(CURLOPT_CAINFO, request.settings.cacert.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (request.read_body) {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.body_size));
    set(CURLOPT_UPLOAD_BUFFERSIZE, static_cast<long>(largest_piece));
    set(CURLOPT_READFUNCTION, on_body_wanted);
    set(CURLOPT_READDATA, this);
    set(CURLOPT_SEEKFUNCTION, on_rewind);
    set(CURLOPT_SEEKDATA, this);
  }
  check(curl_multi_add_handle(multi_.get(), easy_.get()));
  request_ = std::move(request);
}

Http::Pumped Http::pump(std::uint64_t allowance) try {
  if (wait_) std::exchange(wait_, std::nullopt)->get();
  Pumped pumped;
  int ready = 0;
  if (exchange_.body_wanted) {
    exchange_.allowance = allowance = std::min(allowance, largest_piece);
    if (std::exchange(exchange_.paused, false)) curl_easy_pause(easy_.get(), CURLPAUSE_CONT);
    if (perform()) check(curl_multi_poll(multi_.get(), nullptr, 0, 0, &ready));
    pumped.sent = allowance - std::exchange(exchange_.allowance, 0);
  }
  int queued = 0;
  if (const CURLMsg* const over = curl_multi_info_read(multi_.get(), &queued)) {
    pumped.response = finish(over->data.result);
  } else if (exchange_.response.status >= 200 && exchange_.silence >= slowest_answer) {
    if (!is_refusal(exchange_.response)) throw endless_answer(exchange_.response);
    pumped.response = finish(CURLE_OPERATION_TIMEDOUT);
  } else if (exchange_.silence >= request_->settings.idle_timeout) {
    throw transient("the connection has stalled for longer than the idle time-out");
  } else if (ready == 0 && !exchange_.paused) {
    pumped.wait = wait_ = background_.run([this] { wait_for_socket(); });
  }
  return pumped;
} catch (...) {
  abandon();
  throw;
}

void Http::abandon() noexcept {
  if (wait_) {
    curl_multi_wakeup(multi_.get());
    std::exchange(wait_, std::nullopt)->wait();
  }
  if (std::exchange(request_, std::nullopt)) curl_multi_remove_handle(multi_.get(), easy_.get());
}

Response Http::fetch(Request request) {
  begin(std::move(request));
  for (;;) {
    if (Pumped pumped = pump(0); pumped.response) return std::move(*pumped.response);
  }
}

// Returns whether the request is still going.
bool Http::perform() {
  int going = 0;
  check(curl_multi_perform(multi_.get(), &going));
  return going > 0;
}

// Runs on the helper thread.
void Http::wait_for_socket() {
  const auto start = Clock::now();
  if (!exchange_.body_wanted && (!perform() || exchange_.body_wanted)) return;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(request_->settings.idle_timeout -
                                                                 exchange_.silence);
  const auto limit = std::min<std::chrono::milliseconds>(left, 1s);
  check(curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(limit.count()), nullptr));
  exchange_.silence += Clock::now() - start;
  const std::uint64_t delivered = bytes_delivered();
  if (std::exchange(exchange_.delivered, delivered) != delivered) exchange_.silence = {};
}

// The bytes written to the socket, less those that the kernel still holds. This count keeps moving
// while a slow link drains the kernel's buffer, so that link is not taken for stalled.
std::uint64_t Http::bytes_delivered() {
  curl_off_t written = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_SIZE_UPLOAD_T, &written);
  fd_set sockets{};
  int socket = -1;
  int unsent = 0;
  curl_multi_fdset(multi_.get(), &sockets, &sockets, &sockets, &socket);
  if (written > 0 && socket >= 0) ioctl(socket, SIOCOUTQ, &unsent);
  return static_cast<std::uint64_t>(written - unsent);
}

Response Http::finish(CURLcode result) {
  const std::vector<Header> sent = std::move(request_->headers);
  abandon();
  if (exchange_.error) std::rethrow_exception(exchange_.error);
  curl_off_t retry_after = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &retry_after);
  exchange_.response.retry_after = std::chrono::seconds{std::max<curl_off_t>(retry_after, 0)};
  exchange_.response.cookies = without_users_cookies(cookies(), sent);
  // A refusal counts as soon as its status is known, whatever becomes of the rest.
  if (is_refusal(exchange_.response)) return std::move(exchange_.response);
  if (exchange_.answer_size > longest_answer) throw endless_answer(exchange_.response);
  if (result == CURLE_OK && exchange_.response.has_whole_head) return std::move(exchange_.response);
  if (result == CURLE_SEND_FAIL_REWIND) throw transient("the server hung up without an answer");
  // libcurl takes a hang-up among the headers for their end.
  if (result == CURLE_OK) throw transient("the server's answer was cut off");
  const std::string text = error_text_.front() ? error_text_.data() : curl_easy_strerror(result);
  if (may_pass(easy_.get(), result))
    throw Failure{Cause::transient, text, exchange_.response.retry_after};
  if (result == CURLE_PEER_FAILED_VERIFICATION) throw Failure{Cause::untrusted, text};
  throw std::runtime_error{text};
}

std::size_t Http::on_body_wanted(char* bytes, std::size_t size, std::size_t count, void* self) {
  const Request& request = *static_cast<Http*>(self)->request_;
  Exchange& exchange = static_cast<Http*>(self)->exchange_;
  const std::uint64_t left = request.body_size - exchange.body_offset;
  if (left == 0) return 0;
  exchange.body_wanted = true;
  exchange.paused = exchange.allowance == 0;
  if (exchange.paused) return CURL_READFUNC_PAUSE;
  const auto length =
      static_cast<std::size_t>(std::min({std::uint64_t{size * count}, left, exchange.allowance}));
  try {
    request.read_body(exchange.body_offset, bytes, length);
  } catch (...) {
    exchange.error = std::current_exception();
    return CURL_READFUNC_ABORT;
  }
  exchange.body_offset += length;
  exchange.allowance -= length;
  exchange.silence = {};
  return length;
}

// libcurl starts over by itself if the connection that it kept turns out to be dead.
int Http::on_rewind(void* self, curl_off_t offset, int /*origin*/) {
  const Request& request = *static_cast<Http*>(self)->request_;
  Exchange& exchange = static_cast<Http*>(self)->exchange_;
  if (!request.may_repeat && exchange.body_offset == request.body_size) return CURL_SEEKFUNC_FAIL;
  exchange.body_offset = static_cast<std::uint64_t>(offset);
  return CURL_SEEKFUNC_OK;
}

std::size_t Http::on_header(char* bytes, std::size_t size, std::size_t count, void* self) {
  Exchange& exchange = static_cast<Http*>(self)->exchange_;
  if ((exchange.answer_size += size * count) > longest_answer) return 0;
  const int earlier = exchange.response.status;
  exchange.response.add_line({bytes, size * count});
  if (earlier < 200 && exchange.response.status >= 200) exchange.silence = {};
  return size * count;
}

std::size_t Http::on_body(char* bytes, std::size_t size, std::size_t count, void* self) {
  Exchange& exchange = static_cast<Http*>(self)->exchange_;
  if ((exchange.answer_size += size * count) > longest_answer) return 0;
  exchange.response.body.append(bytes, size * count);
  return size * count;
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
