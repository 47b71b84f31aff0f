# Writes OUTPUT, which defines spillway::Version().
# Naming the folder keeps git from taking a parent's, or refusing another user's.
execute_process(COMMAND git --git-dir=${SOURCE}/.git rev-parse --short=12 HEAD
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(commit)
  string(APPEND VERSION "+${commit}")
endif()
file(CONFIGURE OUTPUT ${OUTPUT}
     CONTENT "namespace spillway { const char* Version() { return \"${VERSION}\"; } }\n")
