#include <random>

extern "C" unsigned draw() { return std::random_device()(); }
