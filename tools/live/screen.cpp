#include "tools/live/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "tools/common/terminal.hpp"

namespace cutrace {
namespace {

void put(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

winsize window_size() {
  winsize size{};
  const bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0;
  return known ? size : winsize{24, 80, 0, 0};
}

}  // namespace

Screen::Screen() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) {
    sigaddset(&signals, signal);
  }
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  signals_ = signalfd(-1, &signals, SFD_CLOEXEC);
  tcgetattr(STDIN_FILENO, &saved_);
  enter();
}

Screen::~Screen() {
  leave();
  close(signals_);
}

// The alternate screen, with no cursor, and with long lines cut rather than wrapped.
void Screen::enter() const {
  termios raw = saved_;
  raw.c_lflag &= ~tcflag_t{ICANON | ECHO};
  raw.c_cc[VMIN] = 1;
  tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  put("\x1b[?1049h\x1b[?25l\x1b[?7l");
}

void Screen::leave() const {
  put("\x1b[?7h\x1b[?25h\x1b[?1049l");
  tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
}

Style Screen::style() const {
  Style style = output_style();
  style.width = std::clamp<size_t>(window_size().ws_col, 50, 160);
  return style;
}

size_t Screen::height() const { return window_size().ws_row; }

void Screen::draw(const Lines& lines) const {
  std::string text;
  for (size_t row = 0, rows = height(); row < rows; ++row) {
    text += "\x1b[" + std::to_string(row + 1) + "H\x1b[K";
    if (row < lines.size()) text += lines[row];
  }
  put(text);
}

Screen::Input Screen::take_key() {
  constexpr std::pair<std::string_view, Input> keys[] = {
      {"q", Input::quit},          {"\x04", Input::quit},      {"k", Input::up},
      {"\x1b[A", Input::up},       {"\x1bOA", Input::up},      {"j", Input::down},
      {"\x1b[B", Input::down},     {"\x1bOB", Input::down},    {"\t", Input::next},
      {"\x1b[C", Input::next},     {"\x1bOC", Input::next},    {"\x1b[Z", Input::previous},
      {"\x1b[D", Input::previous}, {"\x1bOD", Input::previous}};
  for (const auto& [bytes, input] : keys) {
    if (!typed_.starts_with(bytes)) continue;
    typed_.erase(0, bytes.size());
    return input;
  }
  typed_.erase(0, 1);
  return Input::redraw;
}

Screen::Input Screen::take_signal() {
  signalfd_siginfo signal{};
  if (read(signals_, &signal, sizeof signal) != sizeof signal) return Input::quit;
  if (signal.ssi_signo == SIGWINCH) return Input::redraw;
  if (signal.ssi_signo != SIGTSTP) return Input::quit;
  leave();
  raise(SIGSTOP);
  enter();
  return Input::redraw;
}

Screen::Input Screen::wait(int milliseconds) {
  if (!typed_.empty()) return take_key();
  pollfd sources[] = {{signals_, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
  if (poll(sources, 2, milliseconds) <= 0) return Input::timeout;
  if (sources[0].revents != 0) return take_signal();
  char bytes[64];
  const ssize_t length = read(STDIN_FILENO, bytes, sizeof bytes);
  if (length <= 0) return Input::quit;
  typed_.assign(bytes, static_cast<size_t>(length));
  return take_key();
}

}  // namespace cutrace
