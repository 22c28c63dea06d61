#include "output.hpp"

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <sstream>

#include <nlohmann/json.hpp>

#include "json.hpp"
#include "tool.hpp"

namespace queue_tool {
namespace {

using Json = nlohmann::ordered_json;
using Line = std::vector<std::string>;

double seconds_in(std::chrono::milliseconds span) {
  return std::chrono::duration<double>{span}.count();
}

// Only printable ASCII comes out.
std::string escaped(const std::string& bytes, std::size_t longest = 60) {
  std::ostringstream text;
  for (const char byte : bytes.substr(0, longest)) {
    if (byte == '\\') text << '\\';
    if (byte >= ' ' && byte <= '~') {
      text << byte;
    } else {
      text << "\\x" << std::hex << std::setw(2) << std::setfill('0')
           << int{static_cast<unsigned char>(byte)};
    }
  }
  if (bytes.size() > longest) text << "... (" << std::dec << bytes.size() << " bytes)";
  return text.str();
}

void print_table(const std::vector<Line>& lines) {
  std::vector<std::size_t> widths(lines.front().size());
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  for (const Line& line : lines) {
    for (std::size_t i = 0; i + 1 < line.size(); ++i)
      std::cout << line[i] << std::string(widths[i] - line[i].size() + 2, ' ');
    std::cout << line.back() << '\n';
  }
}

// The JSON is escaped to ASCII, so that no Unicode control character reaches a terminal.
void print_json(const Json& value) { std::cout << value.dump(-1, ' ', true) << '\n'; }

void put_bytes(Json& object, const std::string& name, const std::string& bytes) {
  if (tool::is_utf8(bytes)) {
    object[name] = bytes;
  } else {
    object[name + "_base64"] = tool::base64(bytes);
  }
}

Json json_of(const mq::Entry& entry) {
  const mq::Message& message = entry.message;
  Json object{{"number", entry.number},
              {"state", name_of(entry.state)},
              {"delivery_count", entry.delivery_count},
              {"priority", static_cast<int>(message.priority)},
              {"delay_seconds", seconds_in(message.delay)},
              {"time_to_live_seconds", seconds_in(message.time_to_live)}};
  for (const auto& [name, bytes] : {std::pair{"id", &message.id},
                                    {"session", &message.session},
                                    {"reply_to", &message.reply_to},
                                    {"correlation_id", &message.correlation_id},
                                    {"reason", &entry.reason},
                                    {"last_error", &entry.last_error},
                                    {"checkpoint", &entry.checkpoint},
                                    {"body", &message.body}}) {
    put_bytes(object, name, *bytes);
  }
  std::map<std::string, std::string> encoded;
  for (const auto& [key, value] : message.properties)
    encoded[tool::base64(key)] = tool::base64(value);
  const Json properties = message.properties;
  const bool is_text = tool::is_utf8(properties);
  object[is_text ? "properties" : "properties_base64"] = is_text ? properties : Json(encoded);
  return object;
}

std::vector<std::pair<mq::State, std::size_t>> by_state(const mq::Counts& counts) {
  return {{mq::State::ready, counts.ready},
          {mq::State::scheduled, counts.scheduled},
          {mq::State::locked, counts.locked},
          {mq::State::dead, counts.dead}};
}

// A queue's name has no character that a label would have to escape.
void print_metrics(const std::map<std::string, mq::Counts>& queues) {
  std::cout << "# HELP activo_queue_messages Messages in the queue, by state.\n"
               "# TYPE activo_queue_messages gauge\n";
  for (const auto& [name, counts] : queues) {
    for (const auto& [state, count] : by_state(counts)) {
      std::cout << "activo_queue_messages{queue=\"" << name << "\",state=\"" << name_of(state)
                << "\"} " << count << '\n';
    }
  }
  std::cout << "# HELP activo_queue_oldest_age_seconds The longest wait of a message that could be "
               "delivered now.\n"
               "# TYPE activo_queue_oldest_age_seconds gauge\n";
  for (const auto& [name, counts] : queues) {
    std::cout << "activo_queue_oldest_age_seconds{queue=\"" << name << "\"} "
              << Json(seconds_in(counts.oldest_age)) << '\n';
  }
}

}  // namespace

const std::string& name_of(mq::State state) {
  return std::find_if(states.begin(), states.end(),
                      [&](const auto& named) { return named.second == state; })
      ->first;
}

void print_counts(const std::map<std::string, mq::Counts>& queues, Form form) {
  if (form == Form::prometheus) return print_metrics(queues);
  std::vector<Line> lines{{"QUEUE", "READY", "SCHEDULED", "LOCKED", "DEAD", "OLDEST"}};
  Json all = Json::array();
  for (const auto& [name, counts] : queues) {
    Json& object = all.emplace_back(Json{{"queue", name}});
    Line& line = lines.emplace_back(Line{escaped(name, name.size())});
    for (const auto& [state, count] : by_state(counts)) {
      object[name_of(state)] = count;
      line.push_back(std::to_string(count));
    }
    line.push_back((object["oldest_age_seconds"] = seconds_in(counts.oldest_age)).dump() + " s");
  }
  form == Form::json ? print_json(all) : print_table(lines);
}

void print_entries(const std::vector<mq::Entry>& entries, Form form) {
  if (form == Form::json) {
    Json all = Json::array();
    for (const mq::Entry& entry : entries) all.push_back(json_of(entry));
    return print_json(all);
  }
  std::vector<Line> lines{{"NUMBER", "STATE", "TRIES", "ID", "PROBLEM", "BODY"}};
  for (const mq::Entry& entry : entries) {
    const char* const between = entry.reason.empty() || entry.last_error.empty() ? "" : ": ";
    lines.push_back({std::to_string(entry.number), name_of(entry.state),
                     std::to_string(entry.delivery_count), escaped(entry.message.id),
                     escaped(entry.reason + between + entry.last_error),
                     escaped(entry.message.body)});
  }
  print_table(lines);
}

void print_options(const mq::QueueOptions& options) {
  std::cout << "lock-seconds: " << Json(seconds_in(options.lock_duration))
            << "\nmax-deliveries: " << options.max_deliveries
            << "\nmax-length: " << options.max_length
            << "\nmax-body-size: " << options.max_body_size
            << "\nduplicate-seconds: " << Json(seconds_in(options.duplicate_window))
            << "\nlabel: " << escaped(options.label, options.label.size()) << '\n';
}

}  // namespace queue_tool
