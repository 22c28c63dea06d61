// What 0.1.0 stored in files must keep its meaning.
#include <map>
#include <set>

#include <activo/mq/sqlite_broker.hpp>

#include "stored_queues.hpp"
#include "stored_uploads.hpp"

namespace released {

TEST_CASE("released: an SQLite queue file keeps its meaning") {
  const Scratch scratch;
  mq::SqliteBroker broker{copy_stored("queues.db", scratch)};
  check_stored_queues(broker);
}

TEST_CASE("released: an SQLite file that is newer or not ours is refused, and left as it is") {
  // The high bytes of user_version and of application_id, in SQLite's header.
  const int position = GENERATE(60, 68);
  const Scratch scratch;
  std::string bytes = read_file(stored_path("queues.db"));
  bytes.at(static_cast<std::size_t>(position)) = 1;
  write_file(scratch / "other.db", bytes);
  CHECK_THROWS_AS(mq::SqliteBroker{scratch / "other.db"}, mq::BrokerError);
  CHECK((read_file(scratch / "other.db") == bytes));
}

struct StoredPartitions {
  StoredPartitions() {
    for (const char number : {'1', '2', '3'}) copy_stored(name_of(number), scratch);
  }

  static std::string name_of(char number) { return std::string{"partition-"} + number + ".db"; }

  // One digit for each file.
  mq::Queue open(const std::string& list) const {
    std::vector<std::shared_ptr<mq::Broker>> brokers;
    for (const char number : list) {
      brokers.push_back(std::make_shared<mq::SqliteBroker>(scratch / name_of(number)));
    }
    return mq::PartitionedBroker{brokers}.open("spread");
  }

  Scratch scratch;
};

TEST_CASE_METHOD(StoredPartitions, "released: a key leads to the partition that it led to") {
  const mq::Queue queue = open("123");
  check_same(queue.options(), spread_options());
  REQUIRE(counts_of(queue) == "18/0/0/0");

  // In another partition a duplicate would not be seen, and a session would have a second front.
  std::map<std::string, mq::Message> wanted;
  for (const mq::Message& message : spread_messages()) {
    wanted[message.body] = message;
    queue.send(message);
    if (!message.session.empty()) queue.send({"later", {}, {}, {}, message.session});
  }
  CHECK(counts_of(queue) == "27/0/0/0");
  const std::vector<mq::Delivery> deliveries = queue.receive(99, 0s);
  CHECK(deliveries.size() == 18);
  for (const mq::Delivery& delivery : deliveries) {
    check_same(delivery.message(), wanted[delivery.message().body]);
    wanted.erase(delivery.message().body);
  }
  CHECK(wanted.empty());
}

TEST_CASE_METHOD(StoredPartitions, "released: partitions remember their list") {
  // Shorter, longer, in another order, and with a replaced file.
  const std::string list = GENERATE("12", "1234", "132", "124");
  CHECK_THROWS_AS(open(list), std::invalid_argument);
  CHECK_THROWS_AS(mq::SqliteBroker{scratch / name_of('1')}.open("spread"), std::invalid_argument);
  CHECK(counts_of(open("123")) == "18/0/0/0");
}

// 500 of its 2,000 bytes had been synced, and 25 more written.
struct StoredFolderUpload : UploadFixture {
  StoredFolderUpload() {
    fs::create_directory(dest);
    fs::create_directory(state);
  }

  std::string state_path() const { return state + '/' + key_for_folder(file, dest) + ".json"; }

  Outcome resume() const {
    write_file(state_path(), saved.dump());
    write_file(partial_path(file, dest), partial);
    return run({"--json", file, dest});
  }

  void check_resumes_from(int offset) const {
    const Outcome outcome = resume();
    const nlohmann::json receipt = receipt_of(outcome);
    CHECK(receipt.at("resumed_from") == offset);
    CHECK(receipt.at("sent") == 2000 - offset);
    CHECK(!outcome.err.empty());
    CHECK(same(file, dest + "/source.txt"));
    CHECK(entries_of(dest).size() == 1);
    CHECK(entries_of(state).empty());
  }

  std::string file = copy_source(scratch);
  std::string dest = scratch / "dest";
  nlohmann::json saved = state_for(file, read_file(stored_file_in("folder", ".json")));
  std::string partial = read_file(stored_file_in("folder", ".part"));
};

TEST_CASE_METHOD(StoredFolderUpload, "released: a half-done upload to a folder resumes") {
  const std::string original = original_folder;
  const std::string key = key_of(original + "/source.txt", original + "/dest");
  REQUIRE(stored_file_in("folder", ".json").filename() == key + ".json");
  REQUIRE(stored_file_in("folder", ".part").filename() == ".activo-" + key + ".part");

  SECTION("with the bytes beyond the offset, if they match") { check_resumes_from(525); }
  SECTION("from the offset, if they do not") {
    partial.at(500) = '!';
    check_resumes_from(500);
  }
  SECTION("if the partial file ends at the offset") {
    partial.resize(500);
    check_resumes_from(500);
  }
  SECTION("but not if it ends before") {
    partial.resize(499);
    check_resumes_from(0);
  }
  SECTION("nor if the inode, the size or a time is another") {
    std::string source = saved.at("source");
    std::size_t start = 0;
    for (int word = GENERATE(0, 1, 2, 3); word > 0; --word) start = source.find(' ', start) + 1;
    saved["source"] = source.insert(start, "1");
    check_resumes_from(0);
  }
  SECTION("a state of a newer release is refused, and left as it is") {
    saved.at("version") = 1000;
    CHECK(resume().code == 1);
    CHECK(read_file(state_path()) == saved.dump());
  }
}

// The file holds a dead job, a half-done one, and one each without and with --overwrite.
struct StoredJobs {
  Outcome run(const Words& arguments) const {
    return Process{Words{ACTIVO_JOBS, "--broker", database} + arguments}.wait();
  }

  // Completes the waiting jobs, and sends each again as it was, but for the scratch folder.
  void move_jobs_here(const std::string& source) const {
    const auto move = [&](std::string& path) {
      path = scratch / fs::path{path}.lexically_relative(original_folder).string();
    };
    std::vector<mq::Delivery> old = queue.receive(9, 0s);
    queue.complete(old);
    std::vector<mq::Delivery> moved;
    for (const mq::Delivery& job : old) {
      mq::Message message = job.message();
      move(message.body);
      move(message.properties.at("destination"));
      queue.send(message);
      moved.push_back(queue.receive(0s).value());
      if (job.checkpoint().empty()) continue;
      moved.back().save_checkpoint(state_for(source, job.checkpoint()).dump());
    }
  }

  Scratch scratch;
  std::string database = copy_stored("jobs.db", scratch);
  mq::Queue queue = mq::SqliteBroker{database}.open("uploads");
};

TEST_CASE_METHOD(StoredJobs, "released: stored jobs are counted, listed and tried again") {
  const std::string original = original_folder;
  check_same(queue.options(), {777s, 5, 0, mebibyte, 10min, ""});
  const nlohmann::json status = nlohmann::json::parse(run({"status", "--json"}).out);
  CHECK(status.at("ready") == 3);
  CHECK(status.at("dead") == 1);
  const std::string missing = original + "/missing.txt";
  CHECK(run({"dead"}).out ==
        missing + ": cannot open " + missing + ": No such file or directory\n");
  CHECK(run({"retry"}).code == 0);

  mq::Message job{"", {}, {{"version", "1"}, {"destination", original + "/dest"}}};
  const std::vector<mq::Delivery> jobs = queue.receive(9, 0s);
  REQUIRE(jobs.size() == 4);
  for (const auto& [index, name] : {std::pair{0U, "source.txt"},
                                    {1U, "plain.txt"},
                                    {3U, "missing.txt"},
                                    {2U, "replacing.txt"}}) {
    job.body = original + '/' + name;
    if (index == 2) job.properties["overwrite"] = "1";
    check_same(jobs[index].message(), job);
    CHECK(jobs[index].checkpoint().empty() == (index != 0));
  }
}

TEST_CASE_METHOD(StoredJobs, "released: stored jobs are done as they were meant") {
  const std::string source = copy_source(scratch);
  const std::string dest = scratch / "dest";
  fs::create_directory(dest);
  // With a wrong byte just past the checkpoint's offset, the note shows that offset.
  write_file(partial_path(source, dest),
             read_file(stored_file_in("folder", ".part")).replace(500, 1, "!"));
  for (const std::string name : {"plain.txt", "replacing.txt"}) {
    write_file(scratch / name, "new");
    write_file(dest + '/' + name, "old");
  }
  move_jobs_here(source);
  // Each is left one try, so that the one that must fail does so at once.
  for (int tries = 1; tries < 4; ++tries) REQUIRE(queue.receive(9, 0s).size() == 3);

  const Outcome outcome = run({"work", "--until-empty"});
  CHECK_OUTCOME(outcome, 0, " 500");
  const Words printed = lines_of(outcome.out);
  CHECK(std::set(printed.begin(), printed.end()) ==
        std::set{dest + "/source.txt", dest + "/replacing.txt"});
  CHECK(UploadFixture::same(source, dest + "/source.txt"));
  CHECK(read_file(dest + "/replacing.txt") == "new");
  CHECK(read_file(dest + "/plain.txt") == "old");
  CHECK(entries_of(dest).size() == 3);
  CHECK(queue.dead_letters(9).at(1).message.body == scratch / "plain.txt");
}

}  // namespace released
