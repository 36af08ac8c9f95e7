// What the page's data and the output of --json write alike.
#pragma once

#include <nlohmann/json.hpp>

#include <optional>

#include "report/report.hpp"

namespace warmpool::report {

using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

const char* word_for(Basis basis);
Json json_of(const diagnosis::Diagnosis& found);

}  // namespace warmpool::report
