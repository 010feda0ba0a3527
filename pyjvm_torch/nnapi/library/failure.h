// How the library refuses a call: an exception that api.cpp turns into a result code and a text.
#pragma once

#include <string>
#include <type_traits>

#include "api.h"

namespace nnapi {

struct Failure {
  Result result;
  std::string reason;
};

template <typename Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_integral_v<Part>) {
    text += std::to_string(part);
  } else if constexpr (std::is_convertible_v<Part, std::string>) {
    text += part;
  } else {
    text += describe(part);
  }
}

template <typename... Parts>
[[noreturn, gnu::cold]] void fail(Result result, const Parts&... parts) {
  std::string reason;
  (append(reason, parts), ...);
  throw Failure{result, reason};
}

template <typename... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(BAD_DATA, parts...);
}

inline void requireState(bool condition, const char* reason) {
  if (!condition) fail(BAD_STATE, reason);
}

}  // namespace nnapi
