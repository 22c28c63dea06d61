// Which failures of a request are worth another try.
#pragma once

#include <activo/detail/export.hpp>
#include <curl/curl.h>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

inline bool is_temporary(long status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

// An older libcurl reports every SOCKS error as a failure to connect.
#if CURL_AT_LEAST_VERSION(7, 73, 0)
// Whether a SOCKS proxy has failed to reach the server or has hung up, as opposed to refusing us.
inline bool socks_error_may_pass(CURL* request) {
  long error = CURLPX_OK;
  curl_easy_getinfo(request, CURLINFO_PROXY_ERROR, &error);
  switch (error) {
    case CURLPX_CLOSED:
    case CURLPX_RECV_ADDRESS:
    case CURLPX_RECV_AUTH:
    case CURLPX_RECV_CONNECT:
    case CURLPX_RECV_REQACK:
    case CURLPX_REPLY_CONNECTION_REFUSED:
    case CURLPX_REPLY_GENERAL_SERVER_FAILURE:
    case CURLPX_REPLY_HOST_UNREACHABLE:
    case CURLPX_REPLY_NETWORK_UNREACHABLE:
    case CURLPX_REPLY_TTL_EXPIRED:
    case CURLPX_REQUEST_FAILED:
    case CURLPX_RESOLVE_HOST:
    case CURLPX_SEND_AUTH:
    case CURLPX_SEND_CONNECT:
    case CURLPX_SEND_REQUEST:
      return true;
    default:
      return false;
  }
}
#endif

inline bool may_pass(CURL* request, CURLcode result) {
  // libcurl reports an HTTP proxy's refusal of a tunnel as a fault of the network.
  long tunnel_status = 0;
  curl_easy_getinfo(request, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
  if (tunnel_status >= 300) return is_temporary(tunnel_status);
  switch (result) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_PARTIAL_FILE:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
      return true;
#if CURL_AT_LEAST_VERSION(7, 73, 0)
    case CURLE_PROXY:
      return socks_error_may_pass(request);
#endif
    default:
      return false;
  }
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
