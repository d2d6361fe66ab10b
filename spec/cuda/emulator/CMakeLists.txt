# The plug-in's .cu files as host C++, against this folder's stand-ins for NVIDIA's headers.
find_compiler(CXX)
if(NOT CMAKE_CXX_COMPILER)
  return()
endif()
enable_language(CXX)

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/cuda/*.cu")
list(APPEND kernels blunders.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
# The sanitizers cannot follow a jump from one stack to another.
set_source_files_properties(fibres.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
# Under any sanitizer, GCC declares the hooks that this file defines, with other types.
set_source_files_properties(races.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

add_library(tg_cuda_emulated MODULE ${kernels} cublas.cpp cudnn.cpp device_memory.cpp fibres.cpp
  nvrtc.cpp races.cpp runtime.cpp)
include("${PROJECT_SOURCE_DIR}/kernels/cuda/replay/embed.cmake")
embed_headers(tg_cuda_emulated)
set_target_properties(tg_cuda_emulated PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden)
target_include_directories(tg_cuda_emulated PRIVATE .)
target_link_libraries(tg_cuda_emulated PRIVATE tg_settings "${TG_OPENBLAS_LIBRARY}")
target_compile_options(tg_cuda_emulated PRIVATE -O1 -fno-strict-aliasing -Wno-unknown-pragmas
  -Wno-tautological-compare -Wno-type-limits -Wno-bool-compare -Wno-int-in-bool-context)
if(TG_SANITIZE) # addresses and their alignment; the other checks would treble the time to compile
  set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS
    "-Og;-fno-sanitize=undefined;-fsanitize=alignment;-fno-sanitize-address-use-after-scope")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT TG_COVERAGE)
  # races.cpp takes the calls meant for ThreadSanitizer. nvcc assumes that no signed sum overflows.
  set(watch_flags -g1 -fsanitize=thread --param=tsan-distinguish-volatile=1
    --param=tsan-instrument-func-entry-exit=0 -fno-wrapv -fsanitize-undefined-trap-on-error
    -fsanitize=signed-integer-overflow,shift-exponent,float-cast-overflow)
  set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${watch_flags}")
  set_source_files_properties(runtime.cpp PROPERTIES COMPILE_DEFINITIONS TG_WATCHED)
  # The hooks stay its own, even in a program that has the real sanitizer.
  target_link_options(tg_cuda_emulated PRIVATE LINKER:-z,defs,-Bsymbolic-functions)
endif()

list(JOIN watch_flags " " watch_flags)
set_property(SOURCE nvrtc.cpp PROPERTY COMPILE_DEFINITIONS "TG_HOST_COMPILER=\"${CMAKE_CXX_COMPILER}\""
  "TG_DEVICE_HEADER=\"${CMAKE_CURRENT_SOURCE_DIR}/device.h\"" "TG_WATCH_FLAGS=\"${watch_flags}\"")
