// The _ptsz twins, which code compiled with a per-thread default stream calls. Each makes its
// original's call, with the per-thread stream in place of stream 0.
#include <boost/preprocessor/repetition/enum.hpp>
#include <tuple>

#include "sim/calls/api.hpp"

namespace warmpool::sim {
namespace {

template <std::size_t Index, class Function>
struct ParameterOf;

template <std::size_t Index, class... Parameters>
struct ParameterOf<Index, CUresult(Parameters...)>
    : std::tuple_element<Index, std::tuple<Parameters...>> {};

CUstream per_thread(CUstream stream) { return stream == nullptr ? CU_STREAM_PER_THREAD : stream; }

template <class NotAStream>
NotAStream per_thread(NotAStream argument) {
  return argument;
}

}  // namespace

#define WARMPOOL_SIM_PARAMETER(z, index, call) \
  ParameterOf<index, decltype(call)>::type argument##index
#define WARMPOOL_SIM_ARGUMENT(z, index, call) per_thread(argument##index)
#define WARMPOOL_SIM_DEFINE_TWIN(call, count)                                                 \
  WARMPOOL_SIM_API CUresult call##_ptsz(BOOST_PP_ENUM(count, WARMPOOL_SIM_PARAMETER, call)) { \
    return call(BOOST_PP_ENUM(count, WARMPOOL_SIM_ARGUMENT, call));                           \
  }
WARMPOOL_SIM_STREAM_CALLS(WARMPOOL_SIM_DEFINE_TWIN)

}  // namespace warmpool::sim
