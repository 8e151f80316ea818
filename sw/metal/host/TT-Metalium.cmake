# Defines TT::Metalium. The generated TT-MetaliumConfig.cmake sets the two variables, and then includes this.
#
# The library is compiled in the user's project, so that it has their compiler's ABI.
if(NOT TARGET TT::Metalium)
  add_library(dojix_metalium STATIC EXCLUDE_FROM_ALL ${DOJIX_METALIUM_SOURCES})
  target_include_directories(dojix_metalium SYSTEM PUBLIC ${DOJIX_METALIUM_INCLUDES})
  target_compile_features(dojix_metalium PUBLIC cxx_std_20)
  set_target_properties(dojix_metalium PROPERTIES POSITION_INDEPENDENT_CODE ON)

  # It only passes messages on, so optimising it would cost more time than it saves.
  target_compile_options(dojix_metalium PRIVATE -O0 -w)

  # Host programs put 64-bit addresses into lists of 32-bit arguments.
  target_compile_options(dojix_metalium INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wno-narrowing>)

  find_package(Threads REQUIRED)
  target_link_libraries(dojix_metalium PUBLIC Threads::Threads)

  add_library(TT::Metalium ALIAS dojix_metalium)
  add_library(TT::STL ALIAS dojix_metalium)
  add_library(Metalium::Metal ALIAS dojix_metalium)
endif()
