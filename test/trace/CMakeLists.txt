if(TARGET warmpool_trace)
  warmpool_add_test(trace_test SOURCES trace_test.cpp recorded_trace_test.cpp text_decoder_test.cpp
    LIBRARIES warmpool_trace warmpool_internals)
  target_compile_definitions(trace_test PRIVATE WARMPOOL_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
  warmpool_add_test(recorder_test SOURCES recorder_test.cpp
    LIBRARIES warmpool_trace warmpool_internals LABEL concurrent)
endif()
