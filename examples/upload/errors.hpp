// Which failures are worth another try. Any exception of another type is permanent.
#pragma once

#include <stdexcept>

namespace upload {

class Transient : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace upload
