#include "tests/programs/scenario.hpp"

int main(int argc, char** argv) {
  const auto scenario = scenarios().find(argc > 1 ? argv[1] : "");
  if (scenario == scenarios().end()) {
    for (const auto& [name, run] : scenarios()) std::fprintf(stderr, "%s\n", name.c_str());
    return 64;
  }
  scenario->second(Arguments(argv + 2, argv + argc));
  return 0;
}
