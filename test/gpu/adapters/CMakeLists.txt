# rmm_test.cpp is built in test/adapters, which knows where RMM is.
warmpool_add_test(gpu_adapters_test SOURCES adapters_test.cu
  LIBRARIES gpu_fixture LABEL gpu PREFIX gpu. SERIAL)
warmpool_add_test(gpu_redirect_thrust_test SOURCES plain_thrust.cu redirect_thrust_test.cu
  LIBRARIES gpu_fixture LABEL gpu PREFIX gpu. SERIAL)
set_target_properties(gpu_redirect_thrust_test PROPERTIES UNITY_BUILD OFF)

if(TARGET cub-workspace)
  add_test(NAME gpu.Adapters.TheCubExampleAgreesWithTheCpu COMMAND cub-workspace)
  set_tests_properties(gpu.Adapters.TheCubExampleAgreesWithTheCpu PROPERTIES LABELS gpu RUN_SERIAL ON
    TIMEOUT 300 SKIP_REGULAR_EXPRESSION "driver version is insufficient;no CUDA-capable device;stub library")
endif()
