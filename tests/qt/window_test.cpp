// Drives the window of examples/apps/qt_uploader off screen, through its buttons and Qt's own loop.
#include "support/process.hpp"
#include "support/support.hpp"

// Qt's macros come last.
#include <QApplication>

#include "window.hpp"

namespace {

struct OffScreen {
  OffScreen() { fs::create_directory(dest); }

  // At this rate no file of a mebibyte ends before the test's time does.
  void open(const Words& names, std::uint64_t rate = 8000) {
    window.emplace(QString::fromStdString(dest), upload::Settings{scratch / "state", rate});
    for (const std::string& name : names) window->add(QString::fromStdString(scratch / name));
    window->show();
  }

  void make(const std::string& name, std::size_t size) const {
    write_file(scratch / name, random_bytes(size));
  }

  QProgressBar& bar(int row) { return *window->findChildren<QProgressBar*>().at(row); }

  void click(int row, const QString& label) {
    for (QPushButton* const button : bar(row).parent()->findChildren<QPushButton*>()) {
      if (button->text() != label) continue;
      REQUIRE(button->isEnabled());
      return button->click();
    }
    FAIL("there is no such button");
  }

  // Runs Qt's loop until `holds`, which is also asked inside the loop of a dialog.
  void run_until(const std::function<bool()>& holds) {
    QEventLoop loop;
    QTimer poll;
    QObject::connect(&poll, &QTimer::timeout, [&] {
      if (holds()) poll.stop(), loop.quit();
    });
    poll.start(2);
    QTimer::singleShot(60s, &loop, [&] { loop.exit(1); });
    REQUIRE(loop.exec() == 0);
  }

  void run_until_moved(int row, int thousandths = 1) {
    const int before = bar(row).value();
    run_until([&] { return bar(row).value() >= before + thousandths; });
  }

  void run_until_shown(int row, const QString& text) {
    run_until([&] { return bar(row).text().contains(text); });
  }

  bool has_arrived(const std::string& name) const {
    return read_file(dest + '/' + name) == read_file(scratch / name);
  }

  Scratch scratch;
  std::string dest = scratch / "dest";
  Words words{"qt_tests", "-platform", "offscreen"};
  std::vector<char*> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  int count = 3;
  QApplication application{count, arguments.data()};
  std::optional<Window> window;
};

}  // namespace

TEST_CASE_METHOD(OffScreen, "qt: the buttons pause, cancel, resume and hurry an upload") {
  make("a", 1 << 20);
  make("b", 1 << 20);
  open({"a", "b"});
  run_until_moved(0);
  run_until_moved(1);
  const auto check_stays = [&](int still, int moving) {
    run_until_moved(moving);
    const int before = bar(still).value();
    run_until_moved(moving, 4);
    CHECK(bar(still).value() == before);
  };
  for (const auto& [button, shown] : {std::pair{"Pause", "paused"}, {"Cancel", "cancelled"}}) {
    click(0, button);
    run_until_shown(0, shown);
    check_stays(0, 1);
    click(0, "Resume");
    run_until_moved(0);
  }
  click(0, "Do this first");
  check_stays(1, 0);
  click(1, "Do this first");
  check_stays(0, 1);
}

TEST_CASE_METHOD(OffScreen, "qt: the bars go on moving under a modal dialog") {
  make("a", 1 << 20);
  open({"a", "missing"});
  std::optional<int> at_opening;
  QString text;
  run_until([&] {
    auto* const dialog = qobject_cast<QMessageBox*>(QApplication::activeModalWidget());
    if (!dialog) return false;
    if (!at_opening) at_opening = bar(0).value();
    text = dialog->text();
    return bar(0).value() >= *at_opening + 5 && dialog->close();
  });
  CHECK(text.contains("missing: No such file"));
  make("missing", 10);
  click(1, "Resume");
  run_until_shown(1, "done");
  CHECK(has_arrived("missing"));
}

TEST_CASE_METHOD(OffScreen, "qt: closing the window mid-upload leaves what the next run resumes") {
  make("a", 1 << 20);
  open({"a"});
  run_until_moved(0, 5);
  window.reset();
  REQUIRE(entries_of(scratch / "state").size() == 1);
  CHECK(entries_of(scratch / "state")[0].extension() == ".json");
  const std::uintmax_t kept = fs::file_size(entries_of(dest).at(0));
  {
    Scheduler scheduler;
    const upload::Uploader uploader{scheduler, {scratch / "state"}};
    CHECK(uploader.start(scratch / "a", dest).future().get().resumed_from == kept);
  }
  CHECK(kept > 5000);
  CHECK(has_arrived("a"));
}

TEST_CASE_METHOD(OffScreen, "qt: a file that the server has not confirmed is not shown as done") {
  struct Unconfirmed final : Servant<upload::Receipt> {
    Step<upload::Receipt> invoke(StepContext& /*step*/) override {
      upload::Receipt receipt;
      receipt.confirmed = false;
      return done(receipt);
    }
  };
  Scheduler scheduler{manual};
  const Row row{"a", start(scheduler, std::make_unique<Unconfirmed>())};
  scheduler.wait_idle();
  CHECK(row.findChild<QProgressBar*>()->text() == "sent, but not confirmed");
}

// The picture in docs/upload_library.md is a copy of the file that this leaves.
TEST_CASE_METHOD(OffScreen, "qt: the window can be drawn with a row in each state") {
  const Words names{"notes.txt", "talk.mp4", "backup.tar", "photos.zip", "report.pdf"};
  for (const std::string& name : names) make(name, name == "notes.txt" ? 100 : 1 << 20);
  open(names, 1 << 20);
  run_until_shown(0, "done");
  for (const auto& [row, thousandths, button] :
       {std::tuple{2, 300, "Pause"}, {3, 200, "Cancel"}, {4, 600, "Do this first"}}) {
    click(row, "Do this first");
    run_until([&, row = row, least = thousandths] { return bar(row).value() >= least; });
    if (row != 4) click(row, button);
  }
  run_until_shown(3, "cancelled");
  CHECK(bar(2).text().endsWith("paused"));
  CHECK(bar(4).text().endsWith("first"));
  CHECK(window->grab().save(SCREENSHOT));
}
