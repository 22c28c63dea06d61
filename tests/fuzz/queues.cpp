// What a queue reads back from its store, and what activo-queue prints of it.
#include <algorithm>

#include <activo/mq/detail/stores/head.hpp>
#include <activo/mq/memory_broker.hpp>
#include <activo/mq/partitioned_broker.hpp>
#include <nlohmann/json.hpp>

#include "fuzz/fuzz.hpp"
#include "queue/output.hpp"

namespace fuzz {
namespace {

namespace mq = activo::mq;

mq::QueueOptions labelled(const std::string& label) {
  mq::QueueOptions options;
  options.label = label;
  return options;
}

// A memory broker whose queues may have any name and label, as a damaged database's may.
struct SeededBroker final : mq::Broker {
  using Store = mq::detail::TableStore<mq::detail::MemoryTable>;

  std::shared_ptr<mq::Store> open_store(const std::string& name,
                                        const mq::QueueOptions& options) override {
    return stores.try_emplace(name, std::make_shared<Store>(options)).first->second;
  }
  std::shared_ptr<mq::Store> open_stored_queue(const std::string& name) override {
    return stores.count(name) > 0 ? stores.at(name) : nullptr;
  }
  std::set<std::string> stored_queue_names() override {
    std::set<std::string> names;
    for (const auto& store : stores) names.insert(store.first);
    return names;
  }
  bool remove_stored_queue(const std::string& name) override { return stores.erase(name) > 0; }

  std::map<std::string, std::shared_ptr<Store>> stores;
};

// Whether `action` ended without one of the errors that brokers document.
template <class Action>
bool is_accepted(Action action) {
  try {
    action();
    return true;
  } catch (const std::invalid_argument&) {
  } catch (const std::length_error&) {
  } catch (const mq::BrokerError&) {
  }
  return false;
}

// Checks that a table of one row and its JSON are plain text, and that the JSON has all of `body`.
template <class Print>
void check_printing(const std::string& body, Print print) {
  const auto printed = [&](queue_tool::Form form) {
    const std::ostringstream text;
    std::streambuf* const usual = std::cout.rdbuf(text.rdbuf());
    print(form);
    std::cout.rdbuf(usual);
    return text.str();
  };
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  const std::string table = printed(queue_tool::Form::table);
  PROMISE(std::count(table.begin(), table.end(), '\n') == 2);
  PROMISE(std::count_if(table.begin(), table.end(), std::not_fn(is_plain)) == 2);
  const std::string line = printed(queue_tool::Form::json);
  PROMISE(std::all_of(line.begin(), line.end() - 1, is_plain));
  const nlohmann::json read = nlohmann::json::parse(line).at(0);
  PROMISE(read.contains("body") ? read.at("body") == body
                                : read.at("body_base64") == activo_text::base64(body));
}

}  // namespace

void message(const std::string& text) {
  const auto check_round_trip = [](const mq::Message& message) {
    const auto fields = [](const mq::Message& m) {
      return std::tie(m.priority, m.delay, m.time_to_live, m.id, m.session, m.reply_to,
                      m.correlation_id, m.properties);
    };
    mq::Message again;
    PROMISE(mq::detail::decode_head(mq::detail::encode_head(message), again));
    PROMISE(fields(again) == fields(message));
  };
  mq::Message made{{}, text};
  for (const std::string& part : split(text, '|'))
    made.properties[std::exchange(made.session, part)] = part;
  check_round_trip(made);
  if (mq::detail::decode_head(text, made)) check_round_trip(made);
}

// '|' parts the user's label from what two partitions already hold: each one's label and seal,
// where "-" stands for none. The queue is refused, or else it works and keeps the user's label.
void partition_labels(const std::string& text) {
  const Words parts = split(text, '|');
  if (parts.empty()) return;
  const std::array seeded{std::make_shared<SeededBroker>(), std::make_shared<SeededBroker>()};
  const std::vector<std::shared_ptr<mq::Broker>> partitions{seeded[0], seeded[1]};
  for (std::size_t i = 0; i < 4 && i + 1 < parts.size(); ++i) {
    if (parts[i + 1] == "-") continue;
    seeded.at(i / 2)->open_store(i % 2 == 0 ? "q" : "q#partitions", labelled(parts[i + 1]));
  }
  mq::PartitionedBroker broker{partitions};
  is_accepted([&] { broker.open_existing("q"); });
  std::optional<mq::Queue> queue;
  if (is_accepted([&] { queue = broker.open("q", labelled(parts[0])); })) {
    // A queue that exists keeps its label, and the first partition's is the one that counts.
    const bool existed = parts.size() > 1 && parts[1] != "-";
    const std::string label = existed ? parts[1].substr(parts[1].find('\n') + 1) : parts[0];
    PROMISE(queue->options().label == label);
    queue->send(mq::Message{"kept"});
    if (is_accepted([&] { queue->set_options(labelled(text)); })) {
      const mq::Queue again = mq::PartitionedBroker{partitions}.open_existing("q").value();
      PROMISE(again.options().label == text && again.counts().ready == 1);
    }
    PROMISE(broker.remove("q") && broker.queues().empty());
  } else {
    is_accepted([&] { broker.remove("q"); });
  }
}

// No byte of a message can steer the terminal, and JSON loses none of the body.
void peeked_entry(const std::string& text) {
  mq::Entry entry;
  entry.message.body = text;
  for (const std::string& part : split(text, '|')) {
    entry.message.properties[entry.message.id] = part;
    entry.reason = std::exchange(entry.last_error, std::exchange(entry.message.id, part));
    entry.result = std::exchange(entry.holder, part);
  }
  // The times are any bytes too, as in a damaged database.
  std::chrono::system_clock::rep ticks = 0;
  text.copy(reinterpret_cast<char*>(&ticks), sizeof ticks);
  entry.sent_at = entry.locked_at =
      std::chrono::system_clock::time_point{std::chrono::system_clock::duration{ticks}};
  entry.state = mq::State::locked;
  check_printing(text, [&](queue_tool::Form form) { queue_tool::print_entries({entry}, form); });
  mq::Schedule schedule;
  schedule.name = entry.holder;
  schedule.next = entry.sent_at;
  schedule.message = entry.message;
  check_printing(text,
                 [&](queue_tool::Form form) { queue_tool::print_schedules({schedule}, form); });
}

}  // namespace fuzz
