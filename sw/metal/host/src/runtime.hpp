// The connection to the runtime, which is `sim/metal/host`. Its connection.py gives the protocol.
#pragma once

#include <dojix/cores.hpp>
#include <nlohmann/json.hpp>

inline void to_json(nlohmann::json& json, const CoreCoord& core) { json = {core.x, core.y}; }
inline void from_json(const nlohmann::json& json, CoreCoord& core) { core = {json.at(0), json.at(1)}; }

namespace tt::tt_metal {
inline void to_json(nlohmann::json& json, const CoreRange& range) { json = {range.start_coord, range.end_coord}; }
inline void to_json(nlohmann::json& json, const CoreRangeSet& set) { json = set.ranges(); }
}  // namespace tt::tt_metal

namespace dojix {

using Json = nlohmann::json;
using Bytes = std::span<const std::byte>;

// The command that starts the runtime, for a program that `dojix metal` did not start. It is generated.
extern const char* const RUNTIME_COMMAND[];

// Calls a method of the runtime's `Session`. The bytes of its answer go to `received`, which they must fill.
Json call(const char* name, Json arguments = Json::object(), Bytes sent = {}, std::span<std::byte> received = {});

// Whether `call` can still reach the runtime.
bool is_connected();

// With anything that is not UTF-8 replaced.
inline std::string as_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

template <typename T>
Json or_null(const std::optional<T>& value) { return value ? Json(*value) : Json(); }

}  // namespace dojix
