// The stored state of a tree on its way to a tus server, and all else of 0.2.0 that needs a server.
#include <activo/mq/sqlite_broker.hpp>
#include <activo/upload.hpp>

#include "stored_files.hpp"
#include "upload/tus_fixture.hpp"

namespace released::v0_2 {

// The first file had arrived. Of the second, 600,000 bytes had, and as many more had been begun.
struct HalfDoneOnServer : ToServer {
  // Gives the server both uploads, and puts their addresses into the stored states.
  void restore(std::uintmax_t received) const {
    const Json made = receipts_of(run({"--json", "-r", root + "/photos", server->url()}));
    for (const std::string name : {"photos/first.txt", "photos/sub/second.txt"}) {
      const std::string url = made.at(fs::path{name}.filename().string()).at("location");
      Json saved =
          Json::parse(stored_bytes("tus/" + key_in_tree(folder_then, name, url_then) + ".json"));
      saved.at("url") = proxy->url() + url.substr(url.rfind('/') + 1);
      write_file(state + '/' + key_in_tree(root, name, proxy->url()) + ".json", saved.dump());
    }
    fs::resize_file(stored(made.at("second.txt").at("location")), received);
  }

  // Returns the bytes that were sent of each file.
  Ints resume(const std::string& metadata) const {
    const Json got = receipts_of(run({"--json", "--parallel", "1", "--metadata", metadata, "-r",
                                      root + "/photos", proxy->url()}));
    CHECK(same(first, stored(got.at("first.txt").at("location"))));
    CHECK(same(second, stored(got.at("second.txt").at("location"))));
    CHECK(entries_of(state).empty());
    return {got.at("first.txt").at("sent"), got.at("second.txt").at("sent")};
  }

  static std::string stored_endpoint() {
    const std::string url =
        Json::parse(read_file(entries_of(ACTIVO_RELEASED "/0.2.0/stored/tus").at(0))).at("url");
    return url.substr(0, url.rfind('/') + 1);
  }

  std::string url_then = stored_endpoint();
  std::string root = fs::canonical(scratch / "");
  std::string first = write_numbers(root + "/photos/first.txt", 10, 39);
  std::string second = write_numbers(root + "/photos/sub/second.txt", 100'000, 299'999);
};

TEST_CASE_METHOD(HalfDoneOnServer, "released: tus: a half-done tree resumes from a copy of it") {
  // The fingerprints vouch for the copies, and the cookie goes back to the server.
  restore(600'000);
  CHECK(resume("album=7") == Ints{0, 800'000});
  CHECK(proxy->requests("PATCH").at(0).at("cookie") == "node=7");

  // The first is to have other metadata, and the server claims more of the second than was sent.
  restore(1'200'001);
  CHECK(resume("album=8") == Ints{90, 1'400'000});
  const std::string metadata = proxy->requests("POST").at(0).at("upload-metadata");
  CHECK(contains(metadata, "filename Zmlyc3QudHh0"));
  CHECK(contains(metadata, "relativePath cGhvdG9zL2ZpcnN0LnR4dA=="));

  restore(600'000);
  edit(second);
  CHECK(resume("album=7") == Ints{0, 1'400'000});
}

TEST_CASE_METHOD(ToServer, "released: tus: jobs work waits for a new token in its header file") {
  const Words jobs{ACTIVO_JOBS, "--broker", scratch / "queue.db"};
  const mq::Queue queue = mq::SqliteBroker{scratch / "queue.db"}.open("uploads", {1h, 2});
  REQUIRE(Process{jobs + Words{"add", file, proxy->url()}}.wait().code == 0);
  play(R"([{"token":"fresh", "status":401}])");
  write_file(scratch / "headers", "Authorization: Bearer stale\n");
  Process worker{jobs + Words{"work", "--until-empty", "--longest-delay", "0.05", "--header",
                              '@' + scratch / "headers", "--headers-for", proxy->url()}};
  // That is more tries than the queue allows.
  REQUIRE(eventually([&] { return proxy->requests("POST").size() >= 3; }));
  write_file(scratch / "next", "Authorization: Bearer fresh\n");
  fs::rename(scratch / "next", scratch / "headers");
  CHECK(same(file, stored(worker.wait().out)));
  CHECK(queue.counts().dead == 0);
}

struct LibraryAndServer : ToServer {
  using Cause = activo::upload::Failure::Cause;

  static activo::upload::Failure failure_of(const Future<activo::upload::Receipt>& outcome) {
    try {
      outcome.get();
    } catch (const activo::upload::Failure& failure) {
      return failure;
    }
    throw std::logic_error{"the upload has succeeded"};
  }

  Task<activo::upload::Receipt> begin() const {
    return uploader.start(file, proxy->url(), options);
  }

  activo::upload::Options options;
  Scheduler scheduler;
  activo::upload::Uploader uploader{scheduler, {state}};
};

TEST_CASE_METHOD(LibraryAndServer, "released: tus: the library's options and causes of failure") {
  std::string token = "stale";
  options.headers = [&] {
    return std::vector<activo::upload::Header>{{"Authorization", "Bearer " + token}};
  };
  options.metadata = {{"a", "x"}};
  options.chunk_size = 600'000;
  options.retries = 0;
  play(R"([{"token":"fresh", "status":401},
           {"method":"PATCH", "skip":1, "status":503, "headers":{"Retry-After":"7"}}])");
  const Task<activo::upload::Receipt> task = begin();
  CHECK((failure_of(task.future()).cause() == Cause::unauthorized));

  token = "fresh";
  const activo::upload::Failure away = failure_of(task.resume());
  CHECK((away.cause() == Cause::transient && away.retry_after() == 7s));
  CHECK(contains(proxy->requests("POST").back().at("upload-metadata"), "a eA=="));

  play(R"([{"method":"HEAD", "set":{"upload-length":"1"}}])");
  CHECK((failure_of(task.resume()).cause() == Cause::stuck));
  play("[]");
  const activo::upload::Receipt receipt = task.resume().get();
  CHECK(receipt.resumed_from == 600'000);
  CHECK(same(file, stored(receipt.location)));

  const std::string key = scratch / "key.pem";
  const std::string certificate = scratch / "certificate.pem";
  const Words self_signed =
      Words{"openssl", "req", "-x509", "-nodes", "-keyout", key, "-out", certificate} +
      Words{"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"} +
      Words{"-subj", "/CN=server", "-addext", "subjectAltName=IP:127.0.0.1"};
  REQUIRE(Process{self_signed}.wait().code == 0);
  proxy.emplace("proxy.js", Words{server->url(), rules, key, certificate});
  CHECK((failure_of(begin().future()).cause() == Cause::untrusted));
  options.cacert = certificate;
  CHECK(same(file, stored(begin().future().get().location)));
}

}  // namespace released::v0_2
