// What 0.2.0 stored in files must keep its meaning.
#include <activo/mq/sqlite_broker.hpp>

#include "application.hpp"
#include "stored_additions.hpp"
#include "stored_files.hpp"

namespace released::v0_2 {

TEST_CASE("released: an SQLite file of format 2 keeps its meaning") {
  const Scratch scratch;
  mq::SqliteBroker broker{copy_of("queues.db", scratch)};
  check_stored_additions(broker);
}

TEST_CASE(
    "released: queues in an application's database keep their meaning, and so does the rest") {
  const Scratch scratch;
  const std::string file = copy_of("shared.db", scratch);
  mq::SqliteBroker broker{file, mq::SqliteOptions{GENERATE(true, false)}};
  check_stored_additions(broker);
  const Application application{file};
  CHECK(application.run("SELECT * FROM messages") == "its own");
  CHECK(application.run("PRAGMA user_version") == "1000");
  CHECK(application.run("PRAGMA application_id") == "8");
  CHECK(application.run("PRAGMA journal_mode") == "delete");
}

TEST_CASE("released: a newer version in the table activo_format is refused") {
  const Scratch scratch;
  const std::string file = copy_of(GENERATE("queues.db", "shared.db"), scratch);
  Application{file}.run("UPDATE activo_format SET version = 1000");
  const std::string before = read_file(file);
  CHECK_THROWS_AS((mq::SqliteBroker{file, mq::SqliteOptions{true}}), mq::BrokerError);
  CHECK((read_file(file) == before));
}

TEST_CASE("released: a damaged message becomes a dead letter that keeps its body") {
  const Scratch scratch;
  const std::string file = copy_of("queues.db", scratch);
  Application{file}.run("UPDATE activo_messages SET head = x'21' WHERE large_body <> 0");
  const mq::Queue queue = mq::SqliteBroker{file}.open("changed");
  CHECK(!queue.receive(0s));
  const mq::Entry damaged = queue.peek(mq::State::dead, 9).at(1);
  CHECK(damaged.reason == mq::reason_damaged);
  CHECK(damaged.message.body == Additions{}.large.body);
  CHECK(!queue.requeue(damaged.number));
}

TEST_CASE("released: partitions whose label has changed remember their list") {
  const Scratch scratch;
  const auto first = std::make_shared<mq::SqliteBroker>(copy_of("partition-1.db", scratch));
  const auto second = std::make_shared<mq::SqliteBroker>(copy_of("partition-2.db", scratch));
  using List = std::vector<std::shared_ptr<mq::Broker>>;
  const auto fresh = [] { return std::make_shared<mq::MemoryBroker>(); };
  for (const List& wrong :
       {List{first}, List{second, first}, List{first, fresh()}, List{first, second, fresh()}}) {
    CHECK_THROWS_AS(mq::PartitionedBroker{wrong}.open("spread"), std::invalid_argument);
  }
  CHECK(first->queues().empty());

  mq::PartitionedBroker broker{{first, second}};
  CHECK(broker.queues() == Words{"spread"});
  const mq::Queue queue = broker.open_existing("spread").value();
  check_same(queue.options(), changed_options());
  queue.send(spread_messages());  // Each is a duplicate, unless it goes to another partition.
  CHECK(counts_of(queue) == "18/0/0/0");
  for (const mq::Message& message : spread_messages()) {
    check_same(queue.find(message.id).value().message, message);
  }
}

// The states stay as they were written, so they name another inode and other times than the copies
// have.
struct HalfDone : UploadFixture {
  HalfDone() {
    fs::create_directories(dest + "/photos/sub");
    fs::create_directory(state);
  }

  void restore_state(const std::string& from, const std::string& then,
                     const std::string& now) const {
    write_file(state + '/' + now + ".json", stored_bytes(from + '/' + then + ".json"));
  }

  static void restore_part(const std::string& from, const std::string& then, const std::string& to,
                           const std::string& now) {
    write_file(to + "/.activo-" + now + ".part", stored_bytes(from + "/.activo-" + then + ".part"));
  }

  std::string root = fs::canonical(scratch / "");
  std::string dest = root + "/dest";
  std::string dest_then = std::string{folder_then} + "/dest";
};

TEST_CASE_METHOD(HalfDone, "released: an upload resumes from a copy of its source") {
  const std::string file = write_numbers(root + "/source.txt", 1000, 1399);
  const std::string then = key_of(std::string{folder_then} + "/source.txt", dest_then);
  restore_state("file", then, key_of(file, dest));
  restore_part("file", then, dest, key_of(file, dest));

  bool resumes = false;
  SECTION("that begins with the bytes that were sent") { resumes = true; }
  SECTION("but not if those differ") { edit(file); }
  SECTION("nor if its permissions do") { fs::permissions(file, fs::perms{0600}); }
  const nlohmann::json receipt = receipt_of(run({"--json", file, dest}));
  CHECK((resumes ? receipt.at("resumed_from") >= 500 : receipt.at("sent") == 2000));
  CHECK(same(file, dest + "/source.txt"));
  CHECK(entries_of(state).empty());
}

// Its first file had arrived, and its second was half done.
TEST_CASE_METHOD(HalfDone, "released: a half-done tree is resumed or aborted") {
  const std::string first = "photos/first.txt";
  const std::string second = "photos/sub/second.txt";
  fs::copy(write_numbers(root + '/' + first, 10, 39), dest + '/' + first);
  write_numbers(root + '/' + second, 1000, 1399);
  for (const std::string& name : {first, second}) {
    restore_state("tree", key_in_tree(folder_then, name, dest_then), key_in_tree(root, name, dest));
  }
  restore_part("tree", key_in_tree(folder_then, second, dest_then), dest + "/photos/sub",
               key_in_tree(root, second, dest));

  SECTION("resumed") {
    const nlohmann::json receipts = receipts_of(run({"--json", "-r", root + "/photos", dest}));
    CHECK(receipts.at("first.txt").at("sent") == 0);
    CHECK(receipts.at("second.txt").at("resumed_from") >= 500);
    CHECK(same(root + '/' + second, dest + '/' + second));
    CHECK(entries_of(dest + "/photos/sub").size() == 1);
  }
  SECTION("aborted") {
    CHECK(run({"--abort", "-r", root + "/photos", dest}).code == 0);
    CHECK(entries_of(dest + "/photos/sub").empty());
  }
  CHECK(same(root + '/' + first, dest + '/' + first));
  CHECK(entries_of(state).empty());
}

}  // namespace released::v0_2
