#pragma once

#include <termios.h>

#include <string>

#include "text/text.hpp"

namespace cutrace {

// The whole terminal, for as long as this lives. It is put back on every way out but SIGKILL, and
// while the command is suspended.
class Screen {
 public:
  enum class Input { timeout, redraw, quit, up, down, next, previous };

  Screen();
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  Style style() const;
  size_t height() const;
  void draw(const Lines& lines) const;
  Input wait(int milliseconds);

 private:
  void enter() const;
  void leave() const;
  Input take_key();
  Input take_signal();

  termios saved_{};
  int signals_ = -1;
  std::string typed_;
};

}  // namespace cutrace
