# With clang and ENDOEVAL_FUZZ these are libFuzzer programs. Otherwise they are only compiled, so
# that they stay up to date.
add_custom_target(fuzz)
if(ENDOEVAL_FUZZ)
  # Only with Clang, toml++ assumes that a table's key is valid before it has checked it. It also
  # marks its whitespace test unreachable for "é", which test_challenge_file.py covers for GCC.
  target_compile_options(tools_rules PRIVATE "-D__builtin_assume(condition)="
                         -fno-sanitize=unreachable)
endif()
foreach(name frames png tables names prepared weights chunks challenge results)
  set(libraries chunk_encoding file_bytes server_web tools_rules)
  if(name STREQUAL png)
    # The decoder to compare with. It keeps OpenCV's OpenGL code from being dropped.
    list(APPEND libraries opencv_imgcodecs -Wl,--no-as-needed GL -Wl,--as-needed)
  endif()
  if(ENDOEVAL_FUZZ)
    endoeval_program(fuzz-${name} SOURCES ${name}.cc LIBRARIES ${libraries})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    endoeval_library(fuzz-${name} SOURCES ${name}.cc PRIVATE ${libraries})
  endif()
  add_dependencies(fuzz fuzz-${name})
endforeach()
