// Which failures are worth another try. Any exception of another type is permanent.
#pragma once

#include <stdexcept>

namespace upload {

class Transient : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The server wants other credentials. It is permanent, unless they can be read again.
class Unauthorized : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Another process has this upload. It is permanent for a command, and no failure for a job.
class Busy : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace upload
