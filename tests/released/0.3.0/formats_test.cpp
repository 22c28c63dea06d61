// What 0.3.0 stored in files must keep its meaning.
#include <activo/mq/sqlite_broker.hpp>

#include "stored_controls.hpp"
#include "stored_files.hpp"

namespace released::v0_3 {

TEST_CASE("released: an SQLite file of format 3 keeps its meaning") {
  const Scratch scratch;
  mq::SqliteBroker broker{copy_of("queues.db", scratch)};
  check_stored_controls(broker);
}

struct StoredForFolder : UploadFixture {
  StoredForFolder() { fs::create_directory(dest); }

  // In the form of a state's `source` and `copy`.
  static std::string version_of(const std::string& file) {
    struct stat status {};
    REQUIRE(stat(file.c_str(), &status) == 0);
    const auto text = [](const timespec& time) {
      return ' ' + std::to_string(time.tv_sec) + '.' + std::to_string(time.tv_nsec);
    };
    return std::to_string(status.st_ino) + ' ' + std::to_string(status.st_size) +
           text(status.st_mtim) + text(status.st_ctim);
  }

  std::string root = fs::canonical(scratch / "");
  std::string dest = root + "/dest";
};

TEST_CASE_METHOD(StoredForFolder, "released: jobs of version 2 keep their names and times") {
  const std::string database = copy_of("jobs.db", scratch);
  const mq::Queue queue = mq::SqliteBroker{database}.open("uploads");
  const std::string to = folder_then + "/dest";
  mq::Message of_tree{folder_then + "/photos/sub/second.txt"};
  of_tree.properties = {
      {"version", "2"}, {"destination", to}, {"name", "sub/second.txt"}, {"keep_time", "1"}};
  mq::Message relative{folder_then + "/photos/first.txt"};
  relative.properties = {
      {"version", "2"}, {"destination", to}, {"name", "photos/first.txt"}, {"overwrite", "1"}};
  relative.session = to + "/photos/first.txt";
  expect_next(queue, of_tree).complete();
  expect_next(queue, relative).complete();

  for (mq::Message job : {of_tree, relative}) {
    job.body = v0_2::write_numbers(root + job.body.substr(folder_then.size()), 10, 39);
    fs::last_write_time(job.body, fs::last_write_time(job.body) - 24h);
    job.properties.at("destination") = dest;
    queue.send(job);
    CHECK(Process{{ACTIVO_JOBS, "--broker", database, "work", "--until-empty"}}.wait().code == 0);
    const std::string copy = dest + '/' + job.properties.at("name");
    REQUIRE(same(job.body, copy));
    const bool has_its_time = fs::last_write_time(copy) == fs::last_write_time(job.body);
    CHECK(has_its_time == job.session.empty());  // Only the job of the tree keeps it.
  }
}

// The copy has other bytes than its source, which shows whether the two are compared.
TEST_CASE_METHOD(StoredForFolder, "released: a record spares a file in a folder the comparison") {
  const std::string file = v0_2::write_numbers(root + "/source.txt", 1000, 1399);
  const std::string copy = v0_2::write_numbers(dest + "/source.txt", 2000, 2399);
  const std::string then = key_of(folder_then + "/source.txt", folder_then + "/dest");
  nlohmann::json record = nlohmann::json::parse(stored_bytes("folder/records/" + then + ".json"));
  record.at("source") = version_of(file);
  record.at("copy") = version_of(copy);
  fs::create_directories(state + "/records");
  write_file(state + "/records/" + key_of(file, dest) + ".json", record.dump());

  const Words upload{"--json", "--remember", "--chunk-size", "1k", file, dest};
  CHECK(receipt_of(run(upload)).at("sent") == 0);
  fs::remove_all(state + "/records");
  CHECK(run(upload).code == 1);
}

}  // namespace released::v0_3
