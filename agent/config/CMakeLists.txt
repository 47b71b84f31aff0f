# libyaml, unlike yaml-cpp, refuses an unclosed quote, and lets us count values as they arrive.
pkg_check_modules(LIBYAML REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
spillway_library(DEPS agent_base PkgConfig::LIBYAML OpenSSL::Crypto)
