// Checksums and base64, from OpenSSL.
#pragma once

#include <openssl/evp.h>

#include <memory>
#include <string>
#include <string_view>

namespace upload {

std::string base64(std::string_view bytes);

class Digest {
 public:
  // A name that OpenSSL knows, such as "sha1".
  explicit Digest(const std::string& algorithm);

  void add(std::string_view bytes);
  std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace upload
