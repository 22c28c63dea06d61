// One file's row in the window. The scheduler runs on Qt's thread, so the task's handlers may use
// the widgets directly.
#pragma once

#include <QHBoxLayout>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>
#include <functional>
#include <string>
#include <utility>

#include <activo/upload.hpp>

class Row : public QWidget {
 public:
  using Task = activo::Task<activo::upload::Receipt>;

  Row(const QString& name, Task task) : task_(std::move(task)) {
    label_->setTextFormat(Qt::PlainText);
    label_->setText(name);
    label_->setFixedWidth(150);
    bar_->setRange(0, 1000);
    bar_->setValue(0);
    auto* const layout = new QHBoxLayout{this};
    layout->setContentsMargins({});
    for (QWidget* part : QWidgetList{label_, bar_, pause_, cancel_, resume_, first_})
      layout->addWidget(part);

    connect(pause_, &QPushButton::clicked, [this] { task_.suspend(), refresh(); });
    connect(cancel_, &QPushButton::clicked, [this] { task_.cancel(); });
    connect(resume_, &QPushButton::clicked, [this] { resume(); });
    connect(first_, &QPushButton::clicked, [this] { on_first(); });
    task_.on_progress([this](activo::Progress now) {
      bar_->setValue(now.total == 0 ? 0 : static_cast<int>(now.done * 1000 / now.total));
    });
    watch(task_.future());
  }

  // While an urgent upload is sending, the others wait.
  void set_urgent(bool is_urgent) {
    task_.set_priority(is_urgent ? activo::Priority::normal : activo::Priority::low);
    is_urgent_ = is_urgent;
    refresh();
  }

  std::function<void()> on_first;
  std::function<void(const std::string&)> on_failure;

 private:
  // A task that was cancelled or has failed goes on under a new future.
  void resume() {
    const bool has_ended = task_.future().ready();
    const auto run = task_.resume();
    if (has_ended) watch(run);
    refresh();
  }

  void watch(const activo::Future<activo::upload::Receipt>& run) {
    refresh();
    activo::when_any(run).then([this, run](std::size_t) {
      refresh();
      try {
        run.get();
        bar_->setValue(1000);
      } catch (const activo::Cancelled&) {
      } catch (const std::exception& error) {
        on_failure(error.what());
      }
    });
  }

  void refresh() {
    using State = activo::FutureState;
    const State state = task_.future().state();
    const bool is_going = state == State::pending || state == State::running;
    pause_->setEnabled(is_going);
    cancel_->setEnabled(is_going || state == State::suspended);
    resume_->setEnabled(!is_going && state != State::succeeded);
    first_->setEnabled(is_going && !is_urgent_);
    const bool is_unconfirmed = state == State::succeeded && !task_.future().get().confirmed;
    bar_->setFormat(is_unconfirmed              ? "sent, but not confirmed"
                    : state == State::succeeded ? "done"
                    : state == State::failed    ? "%p%, failed"
                    : state == State::cancelled ? "%p%, cancelled"
                    : state == State::suspended ? "%p%, paused"
                    : is_urgent_                ? "%p%, first"
                                                : "%p%");
  }

  Task task_;
  bool is_urgent_ = false;
  // The layout makes these widgets children of the row, so Qt deletes them.
  QLabel* label_ = new QLabel;
  QProgressBar* bar_ = new QProgressBar;
  QPushButton* pause_ = new QPushButton{"Pause"};
  QPushButton* cancel_ = new QPushButton{"Cancel"};
  QPushButton* resume_ = new QPushButton{"Resume"};
  QPushButton* first_ = new QPushButton{"Do this first"};
};
