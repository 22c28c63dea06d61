// An upload as a message. This is a stored format, which docs/jobs.md describes.
#pragma once

#include <stdexcept>
#include <string>

#include <activo/mq/message.hpp>

#include "tool.hpp"

namespace jobs {

namespace mq = activo::mq;

struct Job {
  std::string file;
  std::string destination;
  bool overwrite = false;
  std::string name{};  // As in upload::Options: empty for the file's own.
  bool keep_time = false;

  std::string name_there() const { return name.empty() ? tool::leaf_of(file) : name; }

  // A worker that knows only version 1 would pass over the last two fields, and misplace the file.
  // So a job has version 2 if it needs them, and only then.
  mq::Message to_message() const {
    const char* const version = name.empty() && !keep_time ? "1" : "2";
    mq::Message message{file, {}, {{"version", version}, {"destination", destination}}};
    if (overwrite) message.properties["overwrite"] = "1";
    if (!name.empty()) message.properties["name"] = name;
    if (keep_time) message.properties["keep_time"] = "1";
    return message;
  }

  static Job from(mq::Message message) {
    auto& properties = message.properties;
    if (properties["version"] != "1" && properties["version"] != "2") {
      throw std::runtime_error{"the job has format version '" + properties["version"] +
                               "', which needs a newer release of this program"};
    }
    // Its reader would stop at a zero byte, and so take another file or place.
    if ((message.body + properties["destination"]).find('\0') != std::string::npos)
      throw std::runtime_error{"a path of the job holds a zero byte"};
    return {message.body, properties["destination"], properties.count("overwrite") > 0,
            properties["name"], properties.count("keep_time") > 0};
  }
};

}  // namespace jobs
