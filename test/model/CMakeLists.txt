find_program(WARMPOOL_TEST_PYTHON python3 DOC "The Python that has the frameworks to test")
if(NOT WARMPOOL_TEST_PYTHON)
  warmpool_skip_test(model.NeedsPython "the model needs python3")
elseif(NOT WARMPOOL_SANITIZE)
  add_test(NAME model.TheDrainHandshakeIsSoundAndNeedsEachPart
    COMMAND ${WARMPOOL_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/asymmetric_lock.py)
endif()
