#include "digest.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void check(int result) {
  if (result != 1) throw std::runtime_error{"OpenSSL cannot compute the checksum"};
}

}  // namespace

Digest::Digest(const std::string& algorithm) {
  check(context_ &&
        EVP_DigestInit_ex(context_.get(), EVP_get_digestbyname(algorithm.c_str()), nullptr));
}

void Digest::add(std::string_view bytes) {
  check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
}

std::string Digest::finish() {
  std::string sum(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  check(EVP_DigestFinal_ex(context_.get(), bytes_of(sum), &size));
  sum.resize(size);
  return sum;
}

// GMAC is several times as fast as SHA-256. Its key need not be secret, because the fingerprint
// only guards against accidents: whoever can write to the source can choose what is uploaded
// anyway.
void Fingerprint::extend(const Source& source) {
  const std::string_view piece =
      source.piece(length, std::min(source.size() - length, largest_piece));
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context{EVP_CIPHER_CTX_new(),
                                                                           EVP_CIPHER_CTX_free};
  const std::array<unsigned char, 16> zeros{};
  check(context &&
        EVP_EncryptInit_ex(context.get(), EVP_aes_128_gcm(), nullptr, zeros.data(), zeros.data()));
  int unused = 0;
  for (const std::string_view part : {std::string_view{value}, piece}) {
    check(EVP_EncryptUpdate(context.get(), nullptr, &unused,
                            reinterpret_cast<const unsigned char*>(part.data()),
                            static_cast<int>(part.size())));
  }
  std::string tag(zeros.size(), '\0');
  check(EVP_EncryptFinal_ex(context.get(), bytes_of(tag), &unused));
  check(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG, static_cast<int>(tag.size()),
                            tag.data()));
  value = base64(tag);
  length += piece.size();
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
