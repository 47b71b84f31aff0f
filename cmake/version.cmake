# Writes OUTPUT, which defines spillway::Version().
execute_process(COMMAND git -C ${SOURCE} rev-parse --short=12 HEAD OUTPUT_VARIABLE commit
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(commit)
  string(APPEND VERSION "+${commit}")
endif()
file(CONFIGURE OUTPUT ${OUTPUT}
     CONTENT "namespace spillway { const char* Version() { return \"${VERSION}\"; } }\n")
