// An upload as a message. This is a stored format: the body is the file's absolute path, and the
// properties are "version", "destination" and, if it is wanted, "overwrite".
#pragma once

#include <stdexcept>
#include <string>

#include <activo/mq/message.hpp>

namespace jobs {

namespace mq = activo::mq;

struct Job {
  std::string file;
  std::string destination;
  bool overwrite = false;

  mq::Message to_message() const {
    mq::Message message{file, {}, {{"version", "1"}, {"destination", destination}}};
    if (overwrite) message.properties["overwrite"] = "1";
    return message;
  }

  static Job from(mq::Message message) {
    if (message.properties["version"] != "1") {
      throw std::runtime_error{"the job has format version '" + message.properties["version"] +
                               "', which needs a newer release of this program"};
    }
    return {message.body, message.properties["destination"],
            message.properties.count("overwrite") > 0};
  }
};

}  // namespace jobs
