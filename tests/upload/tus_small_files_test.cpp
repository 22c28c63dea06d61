// Small files go with their POST, and several files go at once.
#include "tus_fixture.hpp"

namespace {

struct SmallFiles : ToServer {
  SmallFiles() { file = make("small.bin", 3000); }

  Words lengths_of(const std::string& method) const {
    Words lengths;
    for (const Json& request : proxy->requests(method))
      lengths.push_back(request.at("content-length"));
    return lengths;
  }

  std::size_t whole_copies() const {
    const std::vector<fs::path> all = entries_of(store);
    return static_cast<std::size_t>(
        std::count_if(all.begin(), all.end(), [&](const fs::path& at) { return same(file, at); }));
  }

  Words make_many(unsigned count) const {
    Words files;
    for (unsigned i = 0; i < count; ++i) files.push_back(make(std::to_string(i), 3000, i));
    return files;
  }

  void check_all_arrived(const Words& files, const Outcome& outcome) const {
    CHECK_OUTCOME(outcome, 0, "");
    const Words printed = lines_of(outcome.out);
    REQUIRE(printed.size() == files.size());
    for (std::size_t i = 0; i < files.size(); ++i) CHECK(same(files[i], stored(printed[i])));
  }
};

}  // namespace

TEST_CASE_METHOD(SmallFiles, "tus: all of a small file but its last byte goes with the POST") {
  const std::size_t size = GENERATE(0U, 1U, 2U, 3000U, 512 * kibibyte, 512 * kibibyte + 1);
  file = make("small.bin", size);
  const Outcome outcome = run({"--json", file, proxy->url()});
  CHECK_OUTCOME(outcome, 0, "");
  const Json receipt = Json::parse(outcome.out);
  CHECK(same(file, stored(receipt.at("location"))));
  CHECK((receipt.at("sent") == size && receipt.at("resumed_from") == 0));
  const std::size_t posted = size == 0 || size > 512 * kibibyte ? 0 : size - 1;
  CHECK(lengths_of("POST") == Words{std::to_string(posted)});
  CHECK(lengths_of("PATCH") == (size == 0 ? Words{} : Words{std::to_string(size - posted)}));
}

TEST_CASE_METHOD(SmallFiles, "tus: a POST has no bytes unless the server offers to take them") {
  play(R"([{"method":"OPTIONS", "set":{"tus-extension":"creation"}}])");
  check_arrived(run(upload()));
  CHECK(lengths_of("POST") == Words{"0"});
}

TEST_CASE_METHOD(SmallFiles, "tus: a POST with bytes that fails leads to one copy of the file") {
  const std::string fault = GENERATE(R"("lose":true)", R"("lose":502)", R"("cut":1000)");
  play(R"([{"method":"POST", "over":1, )" + fault + "}]");
  check_arrived(run(upload({"--retries", "1"})));
  CHECK((lengths_of("POST").front() == "2999" && lengths_of("POST").back() == "0"));
  CHECK(whole_copies() == 1);
}

TEST_CASE_METHOD(SmallFiles, "tus: a small file's verdict is heard, or known to be lost") {
  SECTION("a refusal") {
    write_file(store + ".refuse", "400");
    CHECK_OUTCOME(run(upload()), 1, "the hook says no");
  }
  SECTION("no answer") {
    play(R"([{"method":"PATCH", "lose":true}])");
    const Outcome outcome = run(upload());
    CHECK_OUTCOME(outcome, 3, "it is unconfirmed");
    CHECK(same(file, stored(outcome.out)));
  }
  CHECK(whole_copies() == 1);
}

TEST_CASE_METHOD(SmallFiles, "tus: a gateway that refuses a POST's bytes is asked only once") {
  const std::string status = GENERATE("400", "403", "413", "415");
  play(R"([{"method":"POST", "over":1, "status":)" + status + "}]");
  const Words files = make_many(3);
  check_all_arrived(files,
                    run(Words{"--parallel", "1", "--retries", "0"} + files + Words{proxy->url()}));
  CHECK(lengths_of("POST") == Words{"2999", "0", "0", "0"});
}

TEST_CASE_METHOD(SmallFiles, "tus: the answer to a POST with bytes is checked like any other") {
  SECTION("without an offset, the server is asked for it") {
    play(R"([{"method":"POST", "set":{"upload-offset":null}}])");
    check_arrived(run(upload()));
    CHECK(proxy->requests("HEAD").size() == 1);
  }
  SECTION("it cannot claim the last byte") {
    play(R"([{"method":"POST", "set":{"upload-offset":"3000"}}])");
    CHECK_OUTCOME(run(upload()), 1, "must be from 0 to 2999");
  }
}

TEST_CASE_METHOD(SmallFiles, "tus: a POST's bytes have their checksum") {
  play(R"([{"method":"OPTIONS", "set":{"tus-extension":"creation-with-upload,checksum",
                                       "tus-checksum-algorithm":"sha1"}}, {"checksum":true}])");
  check_arrived(run(upload()));
  CHECK(lengths_of("POST") == Words{"2999"});
}

TEST_CASE_METHOD(SmallFiles, "tus: four files go at once, beside four that have one byte left") {
  const auto [held, options, at_once] = GENERATE(table<std::string, Words, std::size_t>(
      {{"POST", {}, 4}, {"PATCH", {}, 8}, {"PATCH", {"--parallel", "4"}, 4}}));
  const Words files = make_many(20);
  play(R"([{"hold":true, "method":")" + held + R"("}])");
  Process process{command(options + files + Words{proxy->url()})};
  // The tool draws its progress after a second, and has long started all that it would by then.
  REQUIRE(eventually([&, held = held, at_once = at_once] {
    return proxy->requests(held).size() >= at_once && contains(process.err(), "file 1 of 20");
  }));
  CHECK(proxy->requests("POST").size() == at_once);
  play("[]");
  check_all_arrived(files, process.wait());
}

TEST_CASE_METHOD(SmallFiles, "tus: Ctrl-C waits for last answers, so that no file is unconfirmed") {
  const Words files = make_many(3) + Words{make("large", mebibyte)};
  const Words arguments = Words{"--chunk-size", "256k"} + files + Words{proxy->url()};
  play(R"([{"method":"PATCH", "over":1, "skip":1, "stall":0}, {"method":"PATCH", "over":1},
           {"method":"PATCH", "hold":true}])");
  Process process{command(arguments)};
  REQUIRE(eventually([&] { return proxy->requests("PATCH").size() == 5; }));
  kill(process.id(), SIGINT);
  // The large file says this as it is cancelled.
  REQUIRE(
      eventually([&] { return contains(process.err(), "large: the server keeps the upload"); }));
  play("[]");
  const Outcome stopped = process.wait();
  CHECK((stopped.code == 130 && lines_of(stopped.out).size() == 3));
  check_all_arrived(files, run(arguments));
}

TEST_CASE_METHOD(SmallFiles, "tus: files pass a slow one, and are printed in the order given") {
  const Words files = Words{make("slow", mebibyte)} + make_many(20);
  play(R"([{"method":"PATCH", "over":1, "hold":true}])");
  Process process{command(files + Words{proxy->url()})};
  REQUIRE(eventually([&] { return proxy->requests("PATCH").size() == files.size(); }));
  CHECK(process.out().empty());
  play("[]");
  check_all_arrived(files, process.wait());
}
