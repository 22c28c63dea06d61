// An address, as libcurl reads it. The tools compile this file too, so that they cannot take an
// address for another server than the one that a request goes to.
#pragma once

#include <initializer_list>
#include <memory>
#include <new>
#include <string>

#include <curl/curl.h>

#include "text.hpp"

namespace activo_text {

class Url {
 public:
  // Each address in `steps` may be relative to the one before it.
  Url(std::initializer_list<std::string> steps) {
    if (!url_) throw std::bad_alloc{};
    for (const std::string& step : steps) {
      valid_ = valid_ &&
               curl_url_set(url_.get(), CURLUPART_URL, step.c_str(), CURLU_URLENCODE) == CURLUE_OK;
    }
  }

  bool is_secure() const { return get(CURLUPART_SCHEME) == "https"; }
  bool is_http() const { return valid_ && (is_secure() || get(CURLUPART_SCHEME) == "http"); }

  // The scheme, host and port, in one spelling.
  std::string origin() const {
    return get(CURLUPART_SCHEME) + "://" + lower_case(get(CURLUPART_HOST)) + ':' +
           get(CURLUPART_PORT, CURLU_DEFAULT_PORT);
  }

  std::string user() const { return get(CURLUPART_USER, CURLU_URLDECODE); }
  std::string password() const { return get(CURLUPART_PASSWORD, CURLU_URLDECODE); }
  bool has_login() const { return !(user() + password()).empty(); }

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

}  // namespace activo_text
