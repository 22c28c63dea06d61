// Checksums, from OpenSSL.
#pragma once

#include <openssl/evp.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "source.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

class Digest {
 public:
  // `algorithm` is a name that OpenSSL knows, such as "sha1".
  explicit Digest(const std::string& algorithm);

  void add(std::string_view bytes);
  std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

// A checksum of the first `length` bytes of a file. A server cannot be asked for the bytes that it
// has, so a later run uses this to tell whether the file still begins with what was sent. It is
// stored, so the way to compute it is part of the state's format.
struct Fingerprint {
  std::uint64_t length = 0;
  std::string value{};

  // Adds the source's next piece to the checksum. The source must be longer than `length`.
  void extend(const Source& source);
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
