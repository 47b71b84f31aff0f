// The config described for editors and for people, from the same keys that the loader reads.
#pragma once

#include <string>

namespace spillway::config {

// A draft-07 JSON Schema. It checks names and types; ranges and rules across keys need the loader.
std::string JsonSchema();

// A Markdown page with every key, its type, its default and its meaning.
std::string ReferencePage();

}  // namespace spillway::config
