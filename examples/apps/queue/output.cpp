#include "output.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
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

std::string seconds_text(std::chrono::milliseconds span) {
  return Json(seconds_in(span)).dump() + " s";
}

// RFC 3339, in UTC.
std::string time_text(std::chrono::system_clock::time_point time, bool with_fraction = false) {
  const auto since = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  const std::time_t seconds = since.count() / 1000;
  std::tm parts{};
  std::ostringstream text;
  text << std::put_time(gmtime_r(&seconds, &parts), "%FT%T");
  if (with_fraction) text << '.' << std::setw(3) << std::setfill('0') << since.count() % 1000;
  return text.str() + 'Z';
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
    std::size_t last = line.size() - 1;
    while (last > 0 && line[last].empty()) --last;
    for (std::size_t i = 0; i < last; ++i)
      std::cout << line[i] << std::string(widths[i] - line[i].size() + 2, ' ');
    std::cout << line[last] << '\n';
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

void put_message(Json& object, const mq::Message& message) {
  object["priority"] = static_cast<int>(message.priority);
  object["delay_seconds"] = seconds_in(message.delay);
  object["time_to_live_seconds"] = seconds_in(message.time_to_live);
  for (const auto& [name, bytes] : {std::pair{"id", &message.id},
                                    {"session", &message.session},
                                    {"reply_to", &message.reply_to},
                                    {"correlation_id", &message.correlation_id},
                                    {"body", &message.body}}) {
    put_bytes(object, name, *bytes);
  }
  std::map<std::string, std::string> encoded;
  for (const auto& [key, value] : message.properties)
    encoded[tool::base64(key)] = tool::base64(value);
  const Json properties = message.properties;
  const bool is_text = tool::is_utf8(properties);
  object[is_text ? "properties" : "properties_base64"] = is_text ? properties : Json(encoded);
}

Json json_of(const mq::Entry& entry) {
  Json object{{"number", entry.number},
              {"state", name_of(entry.state)},
              {"delivery_count", entry.delivery_count},
              {"sent_at", time_text(entry.sent_at, true)},
              {"due_at", time_text(entry.due_at, true)},
              {"locked_at", nullptr}};
  if (entry.state == mq::State::locked) object["locked_at"] = time_text(entry.locked_at, true);
  for (const auto& [name, bytes] : {std::pair{"holder", &entry.holder},
                                    {"reason", &entry.reason},
                                    {"last_error", &entry.last_error},
                                    {"checkpoint", &entry.checkpoint},
                                    {"result", &entry.result}}) {
    put_bytes(object, name, *bytes);
  }
  put_message(object, entry.message);
  return object;
}

// Leaves out the columns that are empty in every line but the first.
void drop_empty_columns(std::vector<Line>& lines) {
  for (auto i = static_cast<std::ptrdiff_t>(lines.front().size()) - 1; lines.size() > 1 && i >= 0;
       --i) {
    const auto is_empty = [i](const Line& line) { return line.begin()[i].empty(); };
    if (!std::all_of(lines.begin() + 1, lines.end(), is_empty)) continue;
    for (Line& line : lines) line.erase(line.begin() + i);
  }
}

std::string limits_text(const mq::QueueOptions& options) {
  std::string text = options.max_locked > 0 ? std::to_string(options.max_locked) + " locked" : "";
  if (options.rate_limit == 0) return text;
  return text + (text.empty() ? "" : ", ") + std::to_string(options.rate_limit) + " in " +
         seconds_text(options.rate_period);
}

// A queue's name has no character that a label would have to escape.
void print_metrics(const std::map<std::string, Status>& queues) {
  const auto announce = [](const char* gauge, const char* help) {
    std::cout << "# HELP activo_queue_" << gauge << ' ' << help << "\n# TYPE activo_queue_" << gauge
              << " gauge\n";
  };
  const auto print = [&](const char* gauge, const char* help, auto value_of) {
    announce(gauge, help);
    for (const auto& [name, status] : queues)
      std::cout << "activo_queue_" << gauge << "{queue=\"" << name << "\"} "
                << Json(value_of(status)) << '\n';
  };
  announce("messages", "Messages in the queue, by state.");
  for (const auto& [name, status] : queues) {
    for (const auto& [state, count] : by_state(status.counts)) {
      std::cout << "activo_queue_messages{queue=\"" << name << "\",state=\"" << name_of(state)
                << "\"} " << count << '\n';
    }
  }
  print("oldest_age_seconds", "The longest wait of a message that could be delivered now.",
        [](const Status& s) { return seconds_in(s.counts.oldest_age); });
  print("longest_held_seconds", "The longest that a locked message has been with its holder.",
        [](const Status& s) { return seconds_in(s.counts.longest_held); });
  print("paused", "1 while the queue is paused.",
        [](const Status& s) { return s.is_paused ? 1 : 0; });
}

}  // namespace

std::map<mq::State, std::size_t> by_state(const mq::Counts& counts) {
  return {{mq::State::ready, counts.ready},
          {mq::State::scheduled, counts.scheduled},
          {mq::State::locked, counts.locked},
          {mq::State::dead, counts.dead},
          {mq::State::completed, counts.completed}};
}

const std::string& name_of(mq::State state) {
  return std::find_if(states.begin(), states.end(),
                      [&](const auto& named) { return named.second == state; })
      ->first;
}

void print_statuses(const std::map<std::string, Status>& queues, Form form) {
  if (form == Form::prometheus) return print_metrics(queues);
  std::vector<Line> lines{{"QUEUE", "READY", "SCHEDULED", "LOCKED", "DEAD", "COMPLETED", "OLDEST",
                           "HELD", "PAUSED", "LIMITS"}};
  Json all = Json::array();
  for (const auto& [name, status] : queues) {
    const mq::Counts& counts = status.counts;
    Json& object = all.emplace_back(Json{{"queue", name}});
    Line& line = lines.emplace_back(Line{escaped(name, name.size())});
    for (const auto& [state, count] : by_state(counts)) {
      object[name_of(state)] = count;
      line.push_back(std::to_string(count));
    }
    object["oldest_age_seconds"] = seconds_in(counts.oldest_age);
    object["longest_held_seconds"] = seconds_in(counts.longest_held);
    object["paused"] = status.is_paused;
    object["max_locked"] = status.options.max_locked;
    object["rate_limit"] = status.options.rate_limit;
    object["rate_period_seconds"] = seconds_in(status.options.rate_period);
    line.insert(line.end(), {seconds_text(counts.oldest_age), seconds_text(counts.longest_held),
                             status.is_paused ? "yes" : "no", limits_text(status.options)});
  }
  drop_empty_columns(lines);
  form == Form::json ? print_json(all) : print_table(lines);
}

void print_entries(const std::vector<mq::Entry>& entries, Form form) {
  if (form == Form::json) {
    Json all = Json::array();
    for (const mq::Entry& entry : entries) all.push_back(json_of(entry));
    return print_json(all);
  }
  std::vector<Line> lines{{"NUMBER", "STATE", "TRIES", "ID", "SENT", "DUE", "LOCKED", "HOLDER",
                           "PROBLEM", "RESULT", "BODY"}};
  for (const mq::Entry& entry : entries) {
    const char* const between = entry.reason.empty() || entry.last_error.empty() ? "" : ": ";
    lines.push_back({std::to_string(entry.number), name_of(entry.state),
                     std::to_string(entry.delivery_count), escaped(entry.message.id),
                     time_text(entry.sent_at),
                     entry.due_at > entry.sent_at ? time_text(entry.due_at) : "",
                     entry.state == mq::State::locked ? time_text(entry.locked_at) : "",
                     escaped(entry.holder, entry.holder.size()),
                     escaped(entry.reason + between + entry.last_error, 300), escaped(entry.result),
                     escaped(entry.message.body)});
  }
  drop_empty_columns(lines);
  print_table(lines);
}

void print_schedules(const std::vector<mq::Schedule>& schedules, Form form) {
  std::vector<Line> lines{{"NAME", "PERIOD", "NEXT", "DELAY", "BODY"}};
  Json all = Json::array();
  for (const mq::Schedule& schedule : schedules) {
    Json& object = all.emplace_back(Json::object());
    put_bytes(object, "name", schedule.name);
    object["period_seconds"] = seconds_in(schedule.period);
    object["next"] = time_text(schedule.next, true);
    put_message(object, schedule.message);
    lines.push_back({escaped(schedule.name, schedule.name.size()), seconds_text(schedule.period),
                     time_text(schedule.next), seconds_text(schedule.message.delay),
                     escaped(schedule.message.body)});
  }
  form == Form::json ? print_json(all) : print_table(lines);
}

void print_options(const mq::QueueOptions& options) {
  std::cout << "lock-seconds: " << Json(seconds_in(options.lock_duration))
            << "\nmax-deliveries: " << options.max_deliveries
            << "\nmax-length: " << options.max_length
            << "\nmax-body-size: " << options.max_body_size
            << "\nduplicate-seconds: " << Json(seconds_in(options.duplicate_window))
            << "\nmax-locked: " << options.max_locked << "\nrate-limit: " << options.rate_limit
            << "\nrate-seconds: " << Json(seconds_in(options.rate_period))
            << "\nkeep-completed-seconds: " << Json(seconds_in(options.keep_completed))
            << "\nlabel: " << escaped(options.label, options.label.size()) << '\n';
}

}  // namespace queue_tool
